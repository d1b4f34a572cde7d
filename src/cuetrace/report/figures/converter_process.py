"""The program that `converter` starts. It answers each line of JSON with another."""

import base64
import json
import sys
from typing import Any


def _answer(spec: dict[str, Any] | None) -> list[bytes]:
    import vl_convert

    if spec is None:
        return [vl_convert.javascript_bundle().encode()]  # type: ignore[call-arg]
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return [svg.encode(), vl_convert.svg_to_png(svg, scale=2), vl_convert.svg_to_pdf(svg)]


if __name__ == "__main__":
    for line in sys.stdin:
        reply: dict[str, Any]
        try:
            reply = {"files": [base64.b64encode(x).decode() for x in _answer(json.loads(line))]}
        except Exception as error:
            reply = {"fault": str(error)}
        print(json.dumps(reply), flush=True)
