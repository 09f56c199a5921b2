"""The chat model and the summary model."""

from msgspec.structs import replace

from hermesish.llm.types import Activity, Model, ModelInfo, Reporter


class ModelPair:
    def __init__(self, chat: Model, summary: Model | None = None, *, tools: bool = True) -> None:
        self.chat = chat
        self.summary = summary or chat
        self.info: ModelInfo | None = None
        """Known once the chat model has been prepared."""
        self.tools_off = not tools
        """By the settings, or because the model has refused them."""
        self.vision_off = False
        """The model has refused a picture."""

    @property
    def share_a_server(self) -> bool:
        """Whether a summary would hold up the chat."""
        return self.summary is self.chat and self.info is not None and self.info.single_slot

    async def prepare(self, emit: Reporter) -> ModelInfo:
        try:
            info = await self.chat.prepare(emit)
        finally:
            emit(Activity(""))
        self.info = replace(
            info,
            tools=info.tools and not self.tools_off,
            vision=info.vision and not self.vision_off,
        )
        return self.info

    async def close(self) -> None:
        await self.chat.close()
        if self.summary is not self.chat:
            await self.summary.close()
