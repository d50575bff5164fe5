"""Files that only their owner can read."""

import os
import sys
from pathlib import Path

if sys.platform == "win32":
    import ntsecuritycon
    import pywintypes
    import win32api
    import win32file
    import win32security

    def _create(path: Path) -> None:
        """Windows ignores a file's mode, and would give it the access list of its folder."""
        token = win32security.OpenProcessToken(
            win32api.GetCurrentProcess(), win32security.TOKEN_QUERY
        )
        user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
        allowed = win32security.ACL()
        allowed.AddAccessAllowedAce(win32security.ACL_REVISION, ntsecuritycon.FILE_ALL_ACCESS, user)
        security = win32security.SECURITY_ATTRIBUTES()
        descriptor = security.SECURITY_DESCRIPTOR
        descriptor.SetSecurityDescriptorDacl(True, allowed, False)
        not_inherited = win32security.SE_DACL_PROTECTED
        descriptor.SetSecurityDescriptorControl(not_inherited, not_inherited)
        try:
            win32file.CreateFile(
                str(path), win32file.GENERIC_WRITE, 0, security, win32file.CREATE_NEW, 0, None
            ).Close()
        except pywintypes.error as error:
            raise OSError(None, error.strerror, str(path), error.winerror) from None

else:

    def _create(path: Path) -> None:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))


def write_private(path: Path, data: bytes) -> None:
    """Make a new file that no other user can read at any moment. It must not exist yet."""
    _create(path)
    with path.open("rb+") as file:
        file.write(data)
