"""dspy's Refine, with the check as its reward."""

import logging

from dspy import LM, Predict, Refine, Signature, configure

logging.getLogger("dspy").setLevel(logging.ERROR)  # Refine warns of its own fields at each reflection


def solver(url, instructions, complaints):
    def reward(inputs, prediction):
        return float(not complaints(prediction.answer))

    configure(lm=LM("openai/m", model_type="chat", api_base=url, api_key="none", cache=False))
    refine = Refine(Predict(Signature("task -> answer", instructions)), 3, reward, threshold=1.0)
    return lambda task: getattr(refine(task=task), "answer", "")
