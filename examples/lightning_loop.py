"""Audit a Lightning run with a callback of your own."""

import lightning
import torch

import cuetrace


class Module(lightning.LightningModule):
    def __init__(self, model):
        super().__init__()
        self.model = model.train()

    def training_step(self, batch):
        return self.model(**batch).loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=2e-3)


class Auditing(lightning.Callback):
    def __init__(self, tokenizer, every, **options):
        self.tokenizer, self.every, self.options = tokenizer, every, options

    def on_train_start(self, trainer, module):
        self.monitor = cuetrace.Monitor(
            module.model, self.tokenizer, start_step=trainer.global_step, **self.options
        )

    def on_train_batch_end(self, trainer, module, *_):
        if trainer.global_step % self.every == 0:
            module.log_dict(self.monitor.observe(trainer.global_step))

    def on_train_end(self, trainer, module):
        self.monitor.observe(trainer.global_step)
        self.result = self.monitor.finish()


def train(model, tokenizer, batches, eval_data, train_data, out, epochs=3, every=10):
    auditing = Auditing(tokenizer, every, eval_data=eval_data, train_data=train_data, out=out)
    trainer = lightning.Trainer(
        max_epochs=epochs, callbacks=[auditing], logger=False, enable_checkpointing=False
    )
    trainer.fit(Module(model), batches)
    return auditing.result
