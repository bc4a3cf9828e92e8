"""The Vulkan binding. Only the child imports this, after it has loaded a loader.

The rest of the package calls the binding's C library directly: its Python wrappers cost more than the
driver does on small jobs.
"""

import re
from functools import cache
from typing import Any

import vulkan as vk

from spvcheck.runtimes.vulkan.jobs import DriverError

__all__ = ["NULL", "check", "create", "enumerate_all", "ffi", "lib", "struct", "text", "vk"]

ffi: Any = vk.ffi
lib: Any = vk.lib
NULL: Any = ffi.NULL


def check(function: str, *arguments: Any) -> None:
    """Call a function that returns a VkResult."""
    result = getattr(lib, function)(*arguments)
    if result < 0:
        raise DriverError(f"{function} failed with {ffi.string(ffi.cast('VkResult', result))}")


def struct(name: str, **members: Any) -> Any:
    """A pointer to a Vk<name> with its sType set, which keeps alive what its members point at."""
    pointer = ffi.new(f"Vk{name}*", {"sType": _structure_type(name), **members})
    return ffi.gc(pointer, lambda _: members.clear())


@cache
def _structure_type(name: str) -> int:
    words = re.findall(r"[A-Z][a-z]+|\d", name)
    return int(getattr(vk, "_".join(["VK_STRUCTURE_TYPE", *words]).upper()))


def create(kind: str, *parent: Any, **members: Any) -> Any:
    """Call vkCreate<kind> with a Vk<kind>CreateInfo of these members."""
    handle = ffi.new(f"Vk{kind}*")
    check(f"vkCreate{kind}", *parent, struct(f"{kind}CreateInfo", **members), NULL, handle)
    return handle[0]


def enumerate_all(function: str, item: str, *arguments: Any) -> Any:
    """The array from a function that is called once for the count and once for the items."""
    count = ffi.new("uint32_t*")
    getattr(lib, function)(*arguments, count, NULL)
    items = ffi.new(f"{item}[]", count[0])
    getattr(lib, function)(*arguments, count, items)
    return items


def text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace"))
