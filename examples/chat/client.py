"""A chat product's side of the gateway: a wrong answer, a correction, and a right answer to a like question.

reflexion serve --job examples/chat/chat.toml
python examples/chat/client.py "$(reflexion token create --admin)"
"""

import sys

from openai import OpenAI

SYSTEM = "You are the assistant of the Harbour Bakery. Answer in one short sentence."


def main(token, base_url="http://127.0.0.1:8765/v1"):
    client = OpenAI(base_url=base_url, api_key=token)

    def ask(user, question):
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
        reply = client.chat.completions.create(model="chat", messages=messages, user=user)
        print(f"{user}: {question}\n  {reply.choices[0].message.content}")
        return reply

    wrong = ask("ada", "When do you open on Sundays?")
    correction = "On Sundays we open at 11:30."
    client.post("/feedback", body={"id": wrong.id, "correction": correction}, cast_to=object)
    print(f"ada corrects that: {correction}")

    again = ask("ada", "What time do you open on Sundays, please?")
    other = ask("bo", "What time do you open on Sundays, please?")
    print("Other users get the correction once you approve it on the dashboard's review page.")
    return [reply.choices[0].message.content for reply in (wrong, again, other)]


if __name__ == "__main__":
    main(*sys.argv[1:])
