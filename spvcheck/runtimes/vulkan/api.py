"""The Vulkan binding. Only the child imports this, after it has loaded a loader.

The rest of the package calls the binding's C library directly: its Python wrappers cost more than the
driver does on small jobs.
"""

from typing import Any

import vulkan as vk

from spvcheck.runtimes.vulkan.jobs import DriverError

__all__ = ["NULL", "check", "create", "enumerate_all", "ffi", "lib", "strings", "text", "vk"]

ffi: Any = vk.ffi
lib: Any = vk.lib
NULL: Any = ffi.NULL


def check(function: str, *arguments: Any) -> None:
    """Call a function that returns a VkResult."""
    result = getattr(lib, function)(*arguments)
    if result < 0:
        raise DriverError(f"{function} failed with {ffi.string(ffi.cast('VkResult', result))}")


def create(kind: str, parent: Any, **members: Any) -> Any:
    """Call vkCreate<kind> with a Vk<kind>CreateInfo of these members."""
    handle = ffi.new(f"Vk{kind}*")
    check(f"vkCreate{kind}", parent, ffi.new(f"Vk{kind}CreateInfo*", members), NULL, handle)
    return handle[0]


def enumerate_all(function: str, item: str, *arguments: Any) -> Any:
    """The array from a function that is called once for the count and once for the items."""
    count = ffi.new("uint32_t*")
    getattr(lib, function)(*arguments, count, NULL)
    items = ffi.new(f"{item}[]", count[0])
    getattr(lib, function)(*arguments, count, items)
    return items


def strings(names: list[str]) -> list[Any]:
    """C strings, which live as long as the list does."""
    return [ffi.new("char[]", name.encode()) for name in names]


def text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace"))
