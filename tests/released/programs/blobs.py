"""A file and a group of Triton's, and an entry of cuda.core's, as those frameworks store them."""

from pathlib import Path

from jitkeep.cuda_core import ProgramCache
from jitkeep.triton import CacheManager

triton, cuda_core = CacheManager("a key of Triton's"), ProgramCache()
file, group = triton.get_file("launcher.so"), triton.get_group("add.json")
if file and group:
    assert Path(file).read_bytes() == b"a launcher"
    assert Path(group["add.ptx"]).read_text() == "some PTX"
    assert cuda_core["a key of cuda.core's"] == b"a cubin"
    print("loaded")
else:
    triton.put(b"a launcher", "launcher.so")
    triton.put_group("add.json", {"add.ptx": triton.put("some PTX", "add.ptx")})
    cuda_core["a key of cuda.core's"] = b"a cubin"
    print("built")
