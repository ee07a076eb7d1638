"""Have pydantic build each model when it is first used."""

from pydantic import BaseModel


def defer_models() -> None:
    """Call it before importing the SDK, which defines hundreds of models, though a conversation uses few of them.

    It holds for the whole process, so the library, which runs in other people's programs, does not call it.
    """
    BaseModel.model_config["defer_build"] = True
