import pytest

from spvcheck.tools import crashes, diagnostics

NAMED = "VectorType::get < convert < Pass::run"
UNSYMBOLIZED = """SIGSEGV
Stack dump without symbol names (ensure you have llvm-symbolizer in your PATH):
0  libLLVM.so 0x00007f5afbcb73c6 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 54
1  libc.so.6  0x00007f5afa85a050
2  mlir-opt   0x0000555730b4a066 mlir::VectorType::get(llvm::ArrayRef<long>, mlir::Type) + 22
3  mlir-opt   0x0000555730b47b8f mlir::Type (anonymous namespace)::convert<std::pair<int, int>>(int) + 47
4  mlir-opt   0x0000555730b49d30 mlir::Pass::run() const + 64
5  mlir-opt   0x0000555730b49d31 mlir::PassManager::run() + 64
"""
SYMBOLIZED = """SIGSEGV
 #0 0x00007f99a5555d8b SignalHandler(int) Signals.cpp:0:0
 #1 0x00007f99a425a050 (/lib/libc.so.6+0x3c050)
 #2 0x000055647a179e87 mlir::VectorType::get(llvm::ArrayRef<long>, mlir::Type) (/b/mlir-opt+0x22a4e87)
 #3 0x000055647a179e87 (anonymous namespace)::convert(int) /src/Convert.cpp:12:3
 #4 0x000055647a179e87 mlir::Pass::run() (/b/mlir-opt+0x22a4e87)
"""
MANGLED = """SIGSEGV
/lib/libLLVM-15.so.1(_ZN4llvm3sys15PrintStackTraceERNS_11raw_ostreamEi+0x31)[0x7f2b8675c1b1]
/lib/libc.so.6(+0x3c050)[0x7f2b8565a050]
mlir-opt(_ZN4mlir10VectorType3getEN4llvm8ArrayRefIlEENS_4TypeE+0x16)[0x55cd2b756881]
mlir-opt(_ZN12_GLOBAL__N_17convertIiEEvi+0x16)[0x55cd2b756881]
mlir-opt(_ZNK4mlir4Pass3runEv+0x16)[0x55cd2b756881]
"""


@pytest.mark.parametrize("report", [UNSYMBOLIZED, SYMBOLIZED, MANGLED])
def test_each_format_of_trace_gives_the_same_key(report):
    assert crashes.key(report) == NAMED


@pytest.mark.parametrize(
    ("said", "key"),
    [
        (
            "mlir-opt: /src/Types.cpp:77: static ArrayType mlir::spirv::ArrayType::get(Type, unsigned int): "
            'Assertion `count && "needs one: element"\' failed.',
            'assertion `count && "needs one: element"` in spirv::ArrayType::get',
        ),
        (
            "mlir-opt: /src/Casting.h:566: decltype(auto) llvm::cast(const From&) [with To = mlir::X]: "
            "Assertion `isa<To>(Val)' failed.",
            "assertion `isa<To>(Val)` in VectorType::get",
        ),
        ("Assertion failed: (n > 0), function get, file a.cpp, line 3.", "assertion `n > 0` in get"),
        (
            "unhandled type\nUNREACHABLE executed at /src/a.cpp:31!",
            "UNREACHABLE executed: unhandled type in a.cpp",
        ),
        ("LLVM ERROR: bad width 17 in /tmp/x.mlir", "LLVM ERROR: bad width N in"),
        ("LLVM ERROR: out of memory\nAllocation failed", crashes.OUT_OF_MEMORY),
    ],
)
def test_what_the_tool_says_comes_before_its_stack(said, key):
    assert crashes.key(f"SIGABRT\n{said}\n{UNSYMBOLIZED}") == key


def test_a_stack_overflow_has_one_key_wherever_it_strikes():
    def overflow(names):
        return "SIGSEGV\n" + "\n".join(f"{n}  opt 0x1 {name}() + 1" for n, name in enumerate(names))

    assert crashes.key(overflow(["leaf", *"bca" * 80])) == crashes.key(overflow("cab" * 80))
    assert crashes.key(overflow("cab" * 80)) != crashes.key(overflow("xyz" * 80))


def test_without_names_the_signal_is_the_key():
    assert crashes.key("SIGBUS\n4  mlir-opt  0x0000559d7a9cb206\n") == "SIGBUS"


def test_diagnostics_lose_the_cases_own_types():
    def key(op, type):
        return diagnostics.key(f"<stdin>:3:9: error: '{op}' op result type {type} differs from %12\nsource")

    assert key("spv.Load", "vector<2xi8>") == key("spirv.Load", "!spirv.ptr<!spirv.array<3 x f32>, Input>")
    assert key("spirv.Load", "i8") != key("spirv.Store", "i8")
