class Error(RuntimeError):
    """What jitkeep raises. `code` is the name of a C++ ErrorCode, such as "shape_mismatch"."""

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code
