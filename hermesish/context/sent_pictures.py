"""Pictures in a request. It names their files, whose bytes are added just before it is sent."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from hermesish.llm.types import PICTURES, Json, Request
from hermesish.prompts import prompt
from hermesish.schema.events import Picture

# Claude's rate. Other providers count about as much or less.
_PIXELS_PER_TOKEN = 750


def user_message(text: str, pictures: Iterable[Picture], *, vision: bool) -> Json:
    pictures = list(pictures)
    labels = (prompt("picture" if vision else "picture-unseen", name=one.name) for one in pictures)
    message: Json = {"role": "user", "content": "\n".join([*labels, text])}
    if vision and pictures:
        message[PICTURES] = [
            {"file": one.file, "tokens": one.width * one.height // _PIXELS_PER_TOKEN + 1}
            for one in pictures
        ]
    return message


def with_picture_data(request: Request, data_url: Callable[[str], str | None]) -> Request:
    messages = list(request.messages)
    for index, message in enumerate(messages):
        if pictures := message.get(PICTURES):
            loaded = [picture | {"url": data_url(picture["file"])} for picture in pictures]
            found = [picture for picture in loaded if picture["url"]]
            notes = [prompt("picture-deleted")] * (len(found) < len(loaded))
            content = "\n".join([*notes, message["content"]])
            messages[index] = message | {"content": content, PICTURES: found}
    return replace(request, messages=messages)
