"""The same loop, built by hand as a LangGraph graph."""

from typing import TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    task: str
    output: str
    feedback: list[str]
    notes: list[str]


def solver(url, instructions, complaints):
    model = ChatOpenAI(model="m", base_url=url, api_key="none")

    def act(state):
        output = model.invoke([("system", instructions), ("user", "\n".join([state["task"], *state["notes"]]))]).content
        return {"output": output, "feedback": complaints(output)}

    def reflect(state):
        question = "{task}\n\nThe answer {output} failed: {feedback}. What should change?".format_map(state)
        return {"notes": [*state["notes"], model.invoke(question).content]}

    graph = StateGraph(State).add_node(act).add_node(reflect).add_edge(START, "act").add_edge("reflect", "act")
    graph.add_conditional_edges(
        "act", lambda state: "reflect" if state["feedback"] and len(state["notes"]) < 2 else END
    )
    loop = graph.compile()
    return lambda task: loop.invoke({"task": task, "notes": []})["output"]
