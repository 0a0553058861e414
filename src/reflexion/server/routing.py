"""The dependencies and parameter types that the routes share."""

from typing import Annotated

from fastapi import Depends, Form, Query, Request
from pydantic import AfterValidator, BeforeValidator

from reflexion.journal.listing import Status as RunStatus
from reflexion.memory.lesson import Status as LessonStatus
from reflexion.memory.sifting import Effect
from reflexion.server.caller import Caller
from reflexion.server.examples import CallersExamples
from reflexion.server.lessons import CallersLessons
from reflexion.server.runs import CallersRuns
from reflexion.server.service import Service


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheService = Annotated[Service, Depends(_service)]
TheCaller = Annotated[Caller, Depends(_caller)]


async def _runs(service: TheService, caller: TheCaller) -> CallersRuns:
    return CallersRuns(service, caller)


async def _lessons(service: TheService, caller: TheCaller) -> CallersLessons:
    return CallersLessons(service, caller)


async def _examples(service: TheService, caller: TheCaller) -> CallersExamples:
    return CallersExamples(service, caller)


TheirExamples = Annotated[CallersExamples, Depends(_examples)]
TheirRuns = Annotated[CallersRuns, Depends(_runs)]
TheirLessons = Annotated[CallersLessons, Depends(_lessons)]

_OR_BLANK = BeforeValidator(lambda value: value or None)  # a form sends its empty fields too
User = Annotated[str | None, Query(max_length=200, description="For an admin: only this user's."), _OR_BLANK]
Words = Annotated[str, Query(max_length=200, description="Words that the text must have.")]
WithRunStatus = Annotated[RunStatus | None, _OR_BLANK]
WithLessonStatus = Annotated[LessonStatus | None, _OR_BLANK]
WithEffect = Annotated[Effect | None, _OR_BLANK]
Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Days = Annotated[float, Query(gt=0, le=36_500)]
Text = Annotated[str, Form(), AfterValidator(lambda text: text.replace("\r\n", "\n"))]
Back = Annotated[bool, Form()]
