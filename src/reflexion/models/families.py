"""The families of models whose checkpoints can be converted, and what llama.cpp must be told of each."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Family:
    """`splitter` is llama.cpp's name for the way in which the tokenizer cuts text before it merges.

    `turn` and `opening` replace the checkpoint's own chat template, where that adds a long system prompt to every call
    or asks for thinking. `turn` is one message, and `opening` starts the reply.
    """

    splitter: str
    turn: str = ""
    opening: str = ""

    def chat_template(self, own: str | None) -> str | None:
        if not self.turn:
            return own
        turn = self.turn.replace("ROLE", "{{ message.role }}").replace("TEXT", "{{ message.content }}")
        turns = "{% for message in messages %}" + turn + "{% endfor %}"
        return turns + "{% if add_generation_prompt %}" + self.opening + "{% endif %}"


# By the checkpoint's model type and the steps of its tokenizer's first pass.
_FAMILIES = {
    ("llama", "Digits", "ByteLevel"): Family("smollm"),
    ("smollm3", "Split", "ByteLevel"): Family(
        "smaug-bpe",
        turn="<|im_start|>ROLE\nTEXT<|im_end|>\n",
        opening="<|im_start|>assistant\n<think>\n\n</think>\n",
    ),
    ("granite", "ByteLevel"): Family(
        "refact",
        turn="<|start_of_role|>ROLE<|end_of_role|>TEXT<|end_of_text|>\n",
        opening="<|start_of_role|>assistant<|end_of_role|>",
    ),
}


def family_of(config: dict[str, Any], tokenizer: dict[str, Any]) -> Family | None:
    if config.get("rope_scaling"):
        return None
    first_pass = tokenizer.get("pre_tokenizer") or {}
    steps = [step.get("type") for step in first_pass.get("pretokenizers", [first_pass])]
    return _FAMILIES.get((config.get("model_type", ""), *steps))
