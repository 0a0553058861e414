"""ace-framework's ACELiteLLM, which learns from one training row after another until the budget is spent."""

import os

from ace import ACELiteLLM, EnvironmentResult, Sample, TaskEnvironment


def tuned(plan):
    class Graded(TaskEnvironment):
        """As its SimpleEnvironment, but with the set's own grading."""

        def evaluate(self, sample, agent_output):
            right = plan.is_right(agent_output.final_answer, sample.ground_truth)
            feedback = "Correct!" if right else f"Incorrect. Expected: {sample.ground_truth}"
            return EnvironmentResult(feedback, sample.ground_truth, {"correct": float(right)})

    os.environ.update(OPENAI_BASE_URL=plan.url, OPENAI_API_KEY="none")
    agent = ACELiteLLM("openai-chat:m", model_settings={"temperature": 0, "timeout": 3000})
    for row in plan.training:
        if plan.is_spent():
            break
        (result,) = agent.learn([Sample(row["prompt"], plan.instructions, row["target"])], Graded())
        if result.error:
            print(f"{row['id']}: {result.error!r}")
    print(agent.get_strategies())
    return lambda prompt: agent.ask(prompt, context=plan.instructions)
