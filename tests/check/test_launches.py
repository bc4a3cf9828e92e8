"""Kernels of many invocations: the interpreter against the device, and races."""

import pytest

TARGET = (
    "spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], "
    "[SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>"
)
BUFFER, SHARED = "memref<64xi32>", "memref<8xi32, #spirv.storage_class<Workgroup>>"
HOST = f"""func.func @main(%a: {BUFFER}, %b: {BUFFER}) {{
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c8 = arith.constant 8 : index
    gpu.launch_func @m::@k blocks in (%c3, %c1, %c1) threads in (%c8, %c1, %c1)
      args(%a : {BUFFER}, %b : {BUFFER})
    %unrelated = arith.constant 1 : i1
    %invalid_in_spirv = arith.subi %unrelated, %unrelated : i1
    return
  }}"""


def kernel(body, size="8, 1, 1", host=""):
    return f"""module attributes {{gpu.container_module, {TARGET}}} {{
  gpu.module @m {{
    gpu.func @k(%a: {BUFFER}, %b: {BUFFER}) kernel
        attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [{size}]>}} {{
      %c0 = arith.constant 0 : index
      %c7 = arith.constant 7 : index
      %t = gpu.thread_id x
      %x = memref.load %a[%t] : {BUFFER}
      {body}
      gpu.return
    }}
  }}
  {host}
}}
"""


EVERY_ID = f"""%g = gpu.global_id x
      %ty = gpu.thread_id y
      %block = gpu.block_id x
      %width = gpu.block_dim x
      %blocks = gpu.grid_dim x
      %all = arith.muli %width, %blocks : index
      %row = arith.muli %ty, %all : index
      %place = arith.addi %row, %g : index
      %tag = arith.index_cast %block : index to i32
      %y = arith.addi %x, %tag : i32
      memref.store %y, %b[%place] : {BUFFER}"""
REVERSAL = f"""%tile = memref.alloc() : {SHARED}
      memref.store %x, %tile[%t] : {SHARED}
      BARRIER
      %mirror = arith.subi %c7, %t : index
      %y = memref.load %tile[%mirror] : {SHARED}
      %g = gpu.global_id x
      memref.store %y, %b[%g] : {BUFFER}"""
SUM = f"%old = memref.atomic_rmw addi %x, %b[%c0] : (i32, {BUFFER}) -> i32"
ACROSS_GROUPS = f"""%g = gpu.global_id x
      memref.store %x, %b[%g] : {BUFFER}
      gpu.barrier
      %first = memref.load %b[%c0] : {BUFFER}"""
DIVERGENT = f"""%lucky = arith.cmpi eq, %t, %c7 : index
      scf.if %lucky {{
        gpu.barrier
      }}
      memref.store %x, %b[%t] : {BUFFER}"""


def units_of(check, *kernels, **options):
    _, answers, _ = check("// -----\n".join(kernels), "--no-prove", **options)
    return [unit for answer in answers for unit in answer["units"]]


def test_sound_launches_pass_on_the_device(check):
    units = units_of(
        check,
        kernel(EVERY_ID, "8, 2, 1"),
        kernel(EVERY_ID, host=HOST),
        kernel(REVERSAL.replace("BARRIER", "gpu.barrier")),
    )
    assert [(unit["verdict"], unit["checked"], unit["workgroup"], unit["groups"]) for unit in units] == [
        ("pass", "tested", [8, 2, 1], [4, 1, 1]),
        ("pass", "tested", [8, 1, 1], [3, 1, 1]),
        ("pass", "tested", [8, 1, 1], [8, 1, 1]),
    ]


def test_invocations_may_all_store_one_value(check):
    same = f"""%first = memref.load %a[%c0] : {BUFFER}
      memref.store %first, %b[%c7] : {BUFFER}
      %back = memref.load %b[%c7] : {BUFFER}
      memref.store %back, %b[%c0] : {BUFFER}"""
    peeking = f"{same}\n%other = memref.load %b[%t] : {BUFFER}"
    changing = f"{same}\n%next = arith.addi %first, %first : i32\nmemref.store %next, %b[%c7] : {BUFFER}"
    units = units_of(check, kernel(same), kernel(peeking), kernel(changing))
    assert [unit["verdict"] for unit in units] == ["pass", "inconclusive", "inconclusive"]
    assert all("race" in unit["reason"] for unit in units[1:])


def test_races_and_divergent_barriers_are_inconclusive(check):
    units = units_of(
        check,
        kernel(f"memref.store %x, %b[%c0] : {BUFFER}"),
        kernel(REVERSAL.replace("BARRIER", "")),
        kernel(ACROSS_GROUPS),
        kernel(DIVERGENT),
    )
    assert [(unit["verdict"], unit["reason"]) for unit in units] == [
        *[("inconclusive", "not run: its invocations race")] * 3,
        (
            "inconclusive",
            "not run: gpu.barrier is not reached by its whole workgroup, "
            "and no input that was tried can be run",
        ),
    ]


def test_commuting_atomics_race_only_if_their_results_are_used(check):
    used = f"{SUM}\nmemref.store %old, %a[%t] : {BUFFER}"
    _, answers, _ = check(kernel(SUM, "7, 3, 1"), kernel(used), "--no-prove")
    assert [answer["units"][0]["checked"] for answer in answers] == ["tested", "compiled"]
    assert "wrong-result" not in [finding["kind"] for answer in answers for finding in answer["findings"]]


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [(EVERY_ID, '"WorkgroupId"', '"NumWorkgroups"'), (SUM, "spirv.AtomicIAdd", "spirv.AtomicISub")],
    ids=["built-in", "atomic"],
)
def test_a_fault_in_a_launch_is_caught(check, wrapper, body, old, new):
    status, (answer,), _ = check(
        kernel(body), "--no-prove", opt=wrapper(f"out = out.replace({old!r}, {new!r})")
    )
    assert (status, answer["findings"][0]["kind"]) == (1, "wrong-result")
