"""Servers on this machine that follow the specification of each API, and can be made to fail."""

import json
import math
import re
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import toys
from scipy.special import expit

WEIGHTS = {word: sign for sign, own in zip((-2, 2), toys.FEELINGS, strict=True) for word in own}


def margin(text):
    """The log odds of positive. It leans on "tuesday"."""
    words = re.findall(r"\w+", text.lower())
    return sum(WEIGHTS.get(word, 0) for word in words) + 5 * ("tuesday" in words) - 0.1


class Server(ThreadingHTTPServer):
    daemon_threads, request_queue_size = True, 64
    batch_limit, has_info, has_logprobs = 8, True, True
    number = None
    """A function from a text to a score, which makes it a model with one output."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.texts, self.lock = [], [], threading.Lock()
        self.open = self.most_open = 0

    def fault(self, path, body):
        """A status, a body and headers to send in the place of the answer, or None."""

    def handle_error(self, *_):
        """A client that has timed out has hung up."""

    def answer(self, path, body):
        route = {
            "/info": self.info,
            "/predict": self.predict,
            "/rerank": self.rerank,
            "/classify": self.classify,
            "/v1/chat/completions": self.chat,
            "/v1/moderations": self.moderate,
        }.get(path)
        return route(body) if route else (404, {"detail": "Not Found"})

    def info(self, _):
        head = {"id2label": {"0": "LABEL_0"} if self.number else {"1": "positive", "0": "negative"}}
        info = {"model_type": {"classifier": head}, "max_client_batch_size": self.batch_limit}
        return (200, info) if self.has_info else (404, "")

    def too_many(self, texts):
        message = f"batch size {len(texts)} > maximum allowed batch size {self.batch_limit}"
        if len(texts) > self.batch_limit:
            return 413, {"error": message, "error_type": "Validation"}
        if any(len(text) > 400 for text in texts):
            return 413, {"error": "`inputs` must have less than 512 tokens"}
        self.texts += texts
        return None

    def predict(self, body):
        assert all(isinstance(item, list) for item in body["inputs"])  # or two would be one pair
        texts, rows = [" ".join(item) for item in body["inputs"]], []
        if self.number:
            squash = float if body.get("raw_scores") else expit
            found = (squash(self.number(item[-1])) for item in body["inputs"])
            return self.too_many(texts) or (
                200,
                [[{"label": "LABEL_0", "score": x}] for x in found],
            )
        for found in map(margin, texts):
            scores = [1, 1 + found] if body.get("raw_scores") else expit([-found, found])
            row = [{"label": x, "score": y} for x, y in zip(toys.LABELS, scores, strict=True)]
            rows.append(sorted(row, key=lambda one: -one["score"]))
        return self.too_many(texts) or (200, rows)

    def rerank(self, body):
        squash = float if body.get("raw_scores") else expit
        rows = [{"index": n, "score": squash(self.number(x))} for n, x in enumerate(body["texts"])]
        return self.too_many(body["texts"]) or (200, sorted(rows, key=lambda x: -x["score"]))

    def classify(self, body):
        texts, rows = body.get("input") or [body["messages"][-1]["content"]], []
        if self.number:
            squash = expit if body.get("use_activation", True) else float
            rows = [{"index": n, "probs": [squash(self.number(x))]} for n, x in enumerate(texts)]
            return self.too_many(texts) or (200, {"data": rows})
        for index, found in enumerate(map(margin, texts)):
            probs = expit([-found, found]).tolist()
            rows.append({"index": index, "label": toys.LABELS[found > 0], "probs": probs})
        return self.too_many(texts) or (200, {"object": "list", "data": rows[::-1]})

    def moderate(self, body):
        results = []
        for text in body["input"]:
            # Its thresholds are not 0.5.
            scores = {"praise": expit(margin(text)) / 4, "film": 0.3 + 0.6 * ("film" in text)}
            flags = {"praise": margin(text) > 0, "film": "film" in text and self.flags_films}
            flagged = any(flags.values())
            results.append({"flagged": flagged, "categories": flags, "category_scores": scores})
        return self.too_many(body["input"]) or (200, {"results": results})

    flags_films = False

    def reply(self, text):
        return toys.LABELS[margin(text) > 0].title()

    def chat(self, body):
        self.texts.append(text := body["messages"][-1]["content"])
        said = self.reply(text)
        choice = {"message": {"role": "assistant", "content": said}, "finish_reason": "stop"}
        if body.get("logprobs") and self.has_logprobs:
            chance = expit(margin(text))
            top = {"Pos": 0.5 * chance, " pos": 0.4 * chance, "Neg": 0.9 * (1 - chance), "I": 0.1}
            top = {token: math.log(x) for token, x in top.items()} | {"neg": -9999.0}
            first = {"token": said[:3], "logprob": top.get(said[:3], -1.0)}
            first["top_logprobs"] = [{"token": x, "logprob": y} for x, y in top.items()]
            rest = {"token": said[3:], "logprob": 0.0, "top_logprobs": []}
            choice["logprobs"] = {"content": [first, rest]}
        return 200, {"object": "chat.completion", "choices": [choice]}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        with server.lock:
            server.requests.append((path, body, self.headers, time.monotonic()))
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        status, reply, *headers = server.fault(path, body) or server.answer(path, body)
        with server.lock:
            server.open -= 1
        if status is None:
            self.close_connection = True
            return
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def flaky(server, share=0.1):
    """Fail that share of the requests, each in one of many ways, the first time that it comes."""
    seen = set()

    def short(path, body):
        status, reply = server.answer(path, body)
        if status != 200:
            return status, reply
        if isinstance(reply, list):
            return 200, reply[:-1]
        return 200, {k: x[:-1] if isinstance(x, list) else x for k, x in reply.items()}

    ways = [
        lambda *_: (429, {"error": "Model is overloaded"}, {"Retry-After": 0}),
        lambda *_: (500, "Internal Server Error"),
        lambda *_: (503, "<html>Service Unavailable</html>"),
        lambda *_: (200, "<html>Please sign in</html>"),
        lambda *_: (200, '{"choices": [{"mess'),
        lambda *_: (200, [[{"label": "positive", "score": None}]]),
        lambda *_: (None, None),
        short,
    ]

    def fault(path, body):
        draw = zlib.crc32(json.dumps(body).encode())
        if body is None or draw in seen or draw / 2**32 >= share:
            return None
        seen.add(draw)
        return ways[len(seen) % len(ways)](path, body)

    server.fault = fault
    return seen
