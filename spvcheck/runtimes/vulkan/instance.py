"""The Vulkan instance, with the validation layer if asked for."""

from typing import Any

from spvcheck.runtimes.vulkan.api import NULL, check, enumerate_all, ffi, lib, strings, text, vk
from spvcheck.runtimes.vulkan.features import API_VERSION
from spvcheck.runtimes.vulkan.jobs import DriverError


class Instance:
    def __init__(self, *, validate: bool) -> None:
        self._messages: list[str] = []
        layers = strings(["VK_LAYER_KHRONOS_validation"] if validate else [])
        extensions = strings(["VK_EXT_debug_utils"] if validate else [])
        layer_array, extension_array = ffi.new("char*[]", layers), ffi.new("char*[]", extensions)
        application = ffi.new("VkApplicationInfo*")
        application.sType = vk.VK_STRUCTURE_TYPE_APPLICATION_INFO
        application.apiVersion = API_VERSION[0] << 22 | API_VERSION[1] << 12
        info = {
            "sType": vk.VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
            "pApplicationInfo": application,
            "enabledLayerCount": len(layers),
            "ppEnabledLayerNames": layer_array,
            "enabledExtensionCount": len(extensions),
            "ppEnabledExtensionNames": extension_array,
        }
        handle = ffi.new("VkInstance*")
        check("vkCreateInstance", ffi.new("VkInstanceCreateInfo*", info), NULL, handle)
        self._handle = handle[0]
        if validate:
            self._listen()

    def physical_devices(self) -> list[Any]:
        return list(enumerate_all("vkEnumeratePhysicalDevices", "VkPhysicalDevice", self._handle))

    def take_messages(self) -> tuple[str, ...]:
        """The validation layer's distinct warnings and errors since the last call."""
        messages = tuple(dict.fromkeys(self._messages))
        self._messages.clear()
        return messages

    def _listen(self) -> None:
        def hear(severity: int, kind: int, data: Any, user: Any) -> int:
            name = text(data.pMessageIdName) if data.pMessageIdName else "message"
            self._messages.append(f"{name}: {text(data.pMessage)}")
            return 0

        self._callback = ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT", hear)
        info = {
            "sType": vk.VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
            "messageSeverity": vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
            | vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
            "messageType": vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
            "pfnUserCallback": self._callback,
        }
        address = lib.vkGetInstanceProcAddr(self._handle, b"vkCreateDebugUtilsMessengerEXT")
        if not address or ffi.cast("PFN_vkCreateDebugUtilsMessengerEXT", address)(
            self._handle,
            ffi.new("VkDebugUtilsMessengerCreateInfoEXT*", info),
            NULL,
            ffi.new("VkDebugUtilsMessengerEXT*"),
        ):
            raise DriverError("the validation layer's messages cannot be received")
