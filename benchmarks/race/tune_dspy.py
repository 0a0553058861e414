"""dspy's three optimisers, each on one Predict with the set's instructions."""

import dspy
import numpy as np

A_CALL = 1500  # tokens. BootstrapFewShot has no budget, and may call the model on every row that it is given
VALIDATION_ROWS = 10  # GEPA's docs advise the smallest that will do, so that the budget goes into exploring


def tuned(plan):
    def model(**settings):
        return dspy.LM(
            "openai/m", model_type="chat", api_base=plan.url, api_key="none", cache=False, timeout=3000, **settings
        )

    def is_right(gold, prediction, trace=None):
        return plan.is_right(prediction.answer, gold.answer)

    def with_feedback(gold, prediction, trace=None, pred_name=None, pred_trace=None):
        right = is_right(gold, prediction)
        verdict = "Correct." if right else f"{prediction.answer} is wrong."
        return dspy.Prediction(score=float(right), feedback=f"{verdict} The right answer is {gold.answer}.")

    dspy.configure(lm=model(temperature=0, max_tokens=plan.longest))
    student = dspy.Predict(dspy.Signature("task -> answer", plan.instructions))
    rows = [dspy.Example(task=row["prompt"], answer=row["target"]).with_inputs("task") for row in plan.training]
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
    return lambda prompt: program(task=prompt).answer


def unit_length(vectors):
    """KNN ranks by the dot product, and sentence-transformers, which its docs use, gives vectors of length 1."""
    return np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)
