"""dspy's three optimisers, each on one Predict with the set's instructions."""

import json

import dspy
import numpy as np

A_CALL = 1500  # tokens. BootstrapFewShot has no budget, and may call the model on every row that it is given
VALIDATION_ROWS = 10  # GEPA's docs advise the smallest that will do, so that the budget goes into exploring
# dspy's docs advise fields that are named for their roles, and typed. Under "task -> answer", the model chats.
FIELDS = {
    "banking77": ("message", "intent_label", str),
    "hotels": ("message", "details", dict),
    "formula": ("question", "result", float),
}


def tuned(plan):
    given, wanted, kind = FIELDS[plan.name]

    def answer_of(fields):
        return fields[wanted] if kind is str else json.dumps(fields[wanted])

    def example_of(row):
        target = row["target"] if kind is str else json.loads(row["target"])
        return dspy.Example(**{given: row["prompt"], wanted: target}).with_inputs(given)

    def model(**settings):
        return dspy.LM(
            "openai/m", model_type="chat", api_base=plan.url, api_key="none", cache=False, timeout=3000, **settings
        )

    def is_right(gold, prediction, trace=None):
        return plan.is_right(answer_of(prediction), answer_of(gold))

    def with_feedback(gold, prediction, trace=None, pred_name=None, pred_trace=None):
        right = is_right(gold, prediction)
        verdict = "Correct." if right else f"{answer_of(prediction)} is wrong."
        return dspy.Prediction(score=float(right), feedback=f"{verdict} The right answer is {answer_of(gold)}.")

    dspy.configure(lm=model(temperature=0, max_tokens=plan.longest))
    student = dspy.Predict(dspy.Signature(f"{given} -> {wanted}: {kind.__name__}", plan.instructions))
    rows = [example_of(row) for row in plan.training]
    if plan.method == "BootstrapFewShot":
        program = dspy.BootstrapFewShot(metric=is_right).compile(student, trainset=rows[: plan.budget // A_CALL])
    elif plan.method == "KNNFewShot":
        # By default it would call the model on each neighbour again, for every task, and show those answers unchecked.
        embedder = dspy.Embedder(lambda texts: unit_length(plan.embed(texts)), caching=False)
        program = dspy.KNNFewShot(k=5, trainset=rows, vectorizer=embedder, max_bootstrapped_demos=0).compile(student)
    else:
        optimiser = dspy.GEPA(
            metric=with_feedback,
            max_metric_calls=10_000,
            reflection_lm=model(temperature=1.0, max_tokens=1000),
            num_threads=1,
            gepa_kwargs={"stop_callbacks": [lambda state: plan.is_spent()]},
        )
        program = optimiser.compile(student, trainset=rows[VALIDATION_ROWS:], valset=rows[:VALIDATION_ROWS])
    return lambda prompt: answer_of(program(**{given: prompt}))


def unit_length(vectors):
    """KNN ranks by the dot product, and sentence-transformers, which its docs use, gives vectors of length 1."""
    return np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)
