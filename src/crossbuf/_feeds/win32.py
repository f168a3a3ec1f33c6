"""The Win32 calls that `_winapi` lacks: users, private pipes and file locks."""

import _winapi
import ctypes
import sys
from contextlib import ExitStack
from ctypes import POINTER, byref, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPWSTR
from typing import Any

assert sys.platform == "win32"

_KERNEL, _SECURITY = (ctypes.WinDLL(name, use_last_error=True) for name in ("kernel32", "advapi32"))
_INVALID_HANDLE = HANDLE(-1).value
_TOKEN_QUERY, _TOKEN_USER = 0x8, 1
_PIPE_REJECT_REMOTE_CLIENTS = 0x8
_SHARE_ALL = 0x7
_LOCK_NOW, _LOCK_EXCLUSIVE = 0x1, 0x2
_ERROR_LOCK_VIOLATION = 33
_PIPE_BUFFER = 1 << 17


def _function(library: Any, name: str, result: Any, *arguments: Any) -> Any:
    def checked(value: Any, *_: object) -> Any:
        if not value or value == _INVALID_HANDLE:
            raise ctypes.WinError(ctypes.get_last_error())
        return value

    function = getattr(library, name)
    function.restype, function.argtypes, function.errcheck = result, arguments, checked
    return function


class _Position(ctypes.Structure):
    """An `OVERLAPPED`."""

    _fields_ = (("status", c_void_p * 2), ("offset", ctypes.c_uint64), ("event", HANDLE))


class _Attributes(ctypes.Structure):
    _fields_ = (("length", DWORD), ("descriptor", c_void_p), ("inherit", BOOL))


_open_token = _function(_SECURITY, "OpenProcessToken", BOOL, HANDLE, DWORD, POINTER(HANDLE))
_token_information = _function(
    _SECURITY, "GetTokenInformation", BOOL, HANDLE, DWORD, c_void_p, DWORD, c_void_p
)
_sid_text = _function(_SECURITY, "ConvertSidToStringSidW", BOOL, c_void_p, POINTER(LPWSTR))
_parse_descriptor = _function(
    _SECURITY,
    "ConvertStringSecurityDescriptorToSecurityDescriptorW",
    BOOL,
    LPCWSTR,
    DWORD,
    c_void_p,
    c_void_p,
)
_create_pipe = _function(_KERNEL, "CreateNamedPipeW", HANDLE, LPCWSTR, *[DWORD] * 6, c_void_p)
_client_id = _function(_KERNEL, "GetNamedPipeClientProcessId", BOOL, HANDLE, POINTER(DWORD))
_server_id = _function(_KERNEL, "GetNamedPipeServerProcessId", BOOL, HANDLE, POINTER(DWORD))
_create_event = _function(_KERNEL, "CreateEventW", HANDLE, c_void_p, BOOL, BOOL, LPCWSTR)
_reopen = _function(_KERNEL, "ReOpenFile", HANDLE, HANDLE, DWORD, DWORD, DWORD)
_lock = _function(_KERNEL, "LockFileEx", BOOL, HANDLE, *[DWORD] * 4, c_void_p)
_unlock = _function(_KERNEL, "UnlockFileEx", BOOL, HANDLE, *[DWORD] * 3, c_void_p)
set_event = _function(_KERNEL, "SetEvent", BOOL, HANDLE)
_query_file = ctypes.WinDLL("ntdll").NtQueryInformationFile
_query_file.argtypes = (HANDLE, c_void_p, c_void_p, DWORD, DWORD)
# The class of information, the index of one of its fields, and a value of that.
_FILE_PIPE_LOCAL_INFORMATION, _NAMED_PIPE_STATE, _FILE_PIPE_CONNECTED_STATE = 24, 8, 3
_free = _KERNEL.LocalFree
_free.argtypes = (c_void_p,)


def user_of(process: int) -> str:
    """The SID that a process runs under."""
    token, text, user = HANDLE(), LPWSTR(), (c_void_p * 32)()
    with ExitStack() as undo:
        _open_token(process, _TOKEN_QUERY, byref(token))
        undo.callback(_winapi.CloseHandle, token.value or 0)
        _token_information(token, _TOKEN_USER, user, ctypes.sizeof(user), byref(DWORD()))
        _sid_text(user[0], byref(text))
        undo.callback(_free, text)
        return str(text.value)


def private_pipe(path: str, *, first: bool) -> int:
    """One instance of a message pipe that only this user, on this machine, can open."""
    descriptor = c_void_p()
    _parse_descriptor(f"D:P(A;;GA;;;{user_of(_winapi.GetCurrentProcess())})", 1, byref(descriptor), None)
    access = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
    access |= _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE if first else 0
    mode = _winapi.PIPE_TYPE_MESSAGE | _winapi.PIPE_READMODE_MESSAGE | _PIPE_REJECT_REMOTE_CLIENTS
    attributes = _Attributes(ctypes.sizeof(_Attributes), descriptor, False)
    try:
        sizes = _winapi.PIPE_UNLIMITED_INSTANCES, _PIPE_BUFFER, _PIPE_BUFFER
        return int(_create_pipe(path, access, mode, *sizes, 0, byref(attributes)))
    finally:
        _free(descriptor)


def other_process_id(pipe: int, *, serving: bool) -> int:
    number = DWORD()
    (_client_id if serving else _server_id)(pipe, byref(number))
    return number.value


def pipe_is_closing(pipe: int) -> bool:
    """Whether the other end has been closed."""
    status, information = (c_void_p * 2)(), (DWORD * 10)()
    code = _query_file(pipe, status, information, ctypes.sizeof(information), _FILE_PIPE_LOCAL_INFORMATION)
    return bool(code or information[_NAMED_PIPE_STATE] != _FILE_PIPE_CONNECTED_STATE)


def new_event(*, manual: bool, set: bool) -> int:
    return int(_create_event(None, manual, set, None))


def reopen_for_reading(file: int) -> int:
    return int(_reopen(file, _winapi.GENERIC_READ, _SHARE_ALL, 0))


def try_lock(file: int, byte: int, *, exclusive: bool) -> bool:
    try:
        _lock(file, _LOCK_NOW | _LOCK_EXCLUSIVE * exclusive, 0, 1, 0, byref(_Position(offset=byte)))
    except OSError as error:
        if error.winerror != _ERROR_LOCK_VIOLATION:
            raise
        return False
    return True


def unlock(file: int, byte: int) -> None:
    _unlock(file, 0, 1, 0, byref(_Position(offset=byte)))
