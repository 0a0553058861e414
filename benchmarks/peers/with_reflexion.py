"""Our loop, with a critic after each failure as the peers have."""

from reflexion import Reflexion, Verdict, actors, models, reflectors


def solver(url, instructions, complaints, journal=None):
    def check(task, attempt):
        found = complaints(attempt.text)
        return Verdict(not found, feedback="\n".join(found))

    sinks = []
    if journal:
        from reflexion.journal import Journal

        sinks.append(Journal(journal))
    model = models.Hosted("m", base_url=url)
    loop = Reflexion(actors.Prompt(model, instructions=instructions), check, reflectors.Critic(model), sinks=sinks)
    return lambda task: loop.run_sync(task).output
