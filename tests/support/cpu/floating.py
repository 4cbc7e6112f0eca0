"""The floating-point side of the differential test: its values, and what may differ."""

import re
import struct

from iced_x86 import Encoder, OpKind, Register, RegisterExt, RflagsBits

from tests.support.cpu.state import DATA, FCW, FSW, MXCSR, PAGE, ST0, XMM0

_FRACTION_BITS = {16: 10, 32: 23, 64: 52, 80: 63}
_DENORMAL_FLAG, _INEXACT_FLAG = 2, 0x20
_C0, _C1, _C2, _C3 = 0x100, 0x200, 0x400, 0x4000
_CONDITIONS = {RflagsBits.C0: _C0, RflagsBits.C1: _C1, RflagsBits.C2: _C2, RflagsBits.C3: _C3}
_RAX, _RDX, _RSI = 0, 2, 6
_BIAS, _INTEGER_BIT = 0x3FFF, 1 << 63

_KEEPS_A_NAN = re.compile(r"(VEX_V)?(H?ADD|H?SUB|ADDSUB|MUL|DIV|DP|FN?M[A-Z]+\d+)[PS]([SD])_")
_APPROXIMATE = re.compile(r"(VEX_V)?(RCP|RSQRT)([PS])S_")
_TRANSCENDENTAL = re.compile(r"F(SIN|COS|SINCOS|PTAN|PATAN|2XM1|YL2X|YL2XP1)$")
#: Intel's manual has these clear C1 or leave it undefined. AMD's CPUs keep it.
_LEAVES_C1 = re.compile(r"FU?COMI|FCMOV|FNOP")
#: Which of its bytes a page fault names depends on the model.
_HAS_LARGE_OPERAND = re.compile(r"F?X(SAVE|RSTOR)|FN(SAVE|STENV)|FRSTOR|FLDENV")
_FUSED = re.compile(r"VEX_VFN?M[A-Z]+(\d+)[PS]([SD])_")


def _pack(bits, negative, exponent, fraction):
    fraction_bits = _FRACTION_BITS[bits]
    if bits == 80:
        fraction, fraction_bits = fraction | bool(exponent) << 63, 64
    return negative << bits - 1 | exponent << fraction_bits | fraction


def _top_exponent(bits):
    return (1 << bits - 1 - _FRACTION_BITS[bits] - (bits == 80)) - 1


def _fraction(rng, bits):
    fraction_bits = _FRACTION_BITS[bits]
    fraction = rng.getrandbits(fraction_bits)
    if rng.random() < 0.4:  # few digits: exact results, and ties in rounding
        fraction &= -1 << fraction_bits - rng.choice((0, 1, 2, 3, 4, rng.randrange(fraction_bits)))
    return fraction


def _number(rng, bits, ordinary):
    """The bits of a float: of moderate size if `ordinary`, and otherwise at some edge."""
    top, fraction = _top_exponent(bits), _fraction(rng, bits)
    bias = top >> 1
    if ordinary:
        exponent = bias + rng.choice((rng.randrange(-4, 8), rng.randrange(-14, 15)))
    else:
        near_integer_limits = bias + rng.choice((14, 15, 23, 30, 31, 52, 59, 62, 63))
        narrower_limits = bias + rng.choice((-1074, -1023, -149, -127, -25, -15, 127, 1023))
        near_limits = max(0, min(top, rng.choice((near_integer_limits, narrower_limits))))
        exponent = rng.choice((0, 0, 1, top - 1, top, top, near_limits, near_limits))
        exponent = rng.choice((exponent, exponent, exponent, rng.randrange(top)))
        fraction = rng.choice((0, 0, 1, (1 << _FRACTION_BITS[bits]) - 1, fraction, fraction))
    return _pack(bits, rng.getrandbits(1), exponent, fraction)


def lanes(rng, bits, count):
    """The bit patterns of the floats in one vector."""
    share_of_edges = rng.choice((0, 0.2, 0.7))
    return [_number(rng, bits, ordinary=rng.random() >= share_of_edges) for _ in range(count)]


def control(rng, form):
    """The x87's control word, status word and abridged tags, and MXCSR, to start a case with."""
    mxcsr = 0x1F80 | rng.choice((0, rng.getrandbits(2))) << 13
    control_word = 0x37F | rng.choice((0, rng.getrandbits(2))) << 10
    if rng.random() < 0.25:
        mxcsr |= rng.choice((0x40, 0x8000, 0x8040))  # denormals are zero, flush to zero
        control_word &= ~rng.choice((0x100, 0x300))  # double or single precision
    flags = rng.choice((0, 0, _INEXACT_FLAG, _INEXACT_FLAG, rng.getrandbits(6)))
    x87_flags = flags
    if rng.random() < 0.2:
        unmasked = rng.getrandbits(6)
        mxcsr &= ~(unmasked << 7)
        control_word &= ~unmasked
        if rng.random() < 0.8:  # Otherwise an x87 exception may be pending.
            x87_flags &= ~unmasked
        x87_flags |= 0x8080 if x87_flags & unmasked else 0
    top = rng.getrandbits(3)
    depth = rng.choice((7, 7, 7, 7, 7, 7, 8, rng.randrange(8)))
    tags = sum(1 << (top + index) % 8 for index in range(depth))
    status = top << 11 | rng.getrandbits(16) & 0x4700 | x87_flags
    return control_word, status, tags, mxcsr | flags


# Values that particular forms need


def _st(state, place):
    return int.from_bytes(state.st(place), "little")


def _with_st(state, place, value):
    return state.with_fpu(ST0 + 16 * place, value.to_bytes(10, "little"))


def _near(rng, power, spread):
    """An 80-bit number from 2 ** (power - spread) up to 2 ** (power + 1)."""
    exponent = _BIAS + power - rng.randrange(spread + 1)
    return _pack(80, rng.getrandbits(1), exponent, _fraction(rng, 80))


def _x87_operands(rng, case):
    state, name = case.state, case.form
    if rng.random() < 0.05:  # an encoding that only old CPUs made
        place = rng.randrange(2)
        state = _with_st(state, place, _st(state, place) ^ _INTEGER_BIT)
    if name.endswith("M80") and case.operand and rng.random() < 0.1:
        state = state.with_memory(case.operand + 7, bytes([rng.getrandbits(8)]))
    exponent = _st(state, 0) >> 64 & 0x7FFF
    if name in ("F2XM1", "FYL2XP1"):  # Beyond a small range their results are undefined.
        largest = -1 if name == "F2XM1" else -3
        is_nan = exponent == 0x7FFF and _st(state, 0) % _INTEGER_BIT
        if exponent > _BIAS + largest and not is_nan:
            state = _with_st(state, 0, _near(rng, largest, rng.choice((1, 8, 80))))
    elif name == "FYL2X" and rng.random() < 0.7:
        near_one = (_BIAS << 64 | _INTEGER_BIT) + rng.getrandbits(rng.randrange(1, 63))
        state = _with_st(state, 0, rng.choice((near_one, _st(state, 0) % (1 << 79))))
    elif name.startswith("FPREM") and rng.random() < 0.5:
        state = _with_st(state, 0, _near(rng, 140, 140))
    elif name == "FSCALE" and rng.random() < 0.3:
        state = _with_st(state, 1, _near(rng, 15, 3))
    return state


def _vector_operands(case):
    """The number of each register operand, and None for the one in memory."""
    instruction, found = case.instruction, []
    for index in range(instruction.op_count):
        if instruction.op_kind(index) == OpKind.REGISTER:
            found.append(RegisterExt.number(instruction.op_register(index)))
        elif instruction.op_kind(index) == OpKind.MEMORY:
            found.append(None)
    return found


def _vector(case, state, number):
    if number is not None:
        return state.ymm(number)
    start = case.operand - DATA
    return (state.page[start : start + 32] if 0 <= start < PAGE else b"").ljust(32, b"\0")


def _with_vector(case, state, number, data):
    if number is None:
        return state.with_memory(case.operand, data)
    upper = state.upper[: 16 * number] + data[16:] + state.upper[16 * number + 16 :]
    return state.with_fpu(XMM0 + 16 * number, data[:16])._replace(upper=upper)


def _cancelling(rng, case, order, precision):
    """A state in which the addend of a fused operation is very near its product, or far off."""
    code, bits = ("f", 32) if precision == "S" else ("d", 64)
    count, integers = 256 // bits, "I" if bits == 32 else "Q"
    vectors = [[_number(rng, bits, ordinary=True) for _ in range(count)] for _ in range(2)]
    a, b = (struct.unpack(f"{count}{code}", struct.pack(f"{count}{integers}", *v)) for v in vectors)
    scales = rng.choices((1, -1, 1, -1, 0, 2, -0.5, 2.0 ** rng.randrange(-90, 90)), k=count)
    addends = [x * y * scale for x, y, scale in zip(a, b, scales, strict=True)]
    state, numbers = case.state, _vector_operands(case)
    for digit, values in zip(order, (a, b, addends), strict=True):
        data = struct.pack(f"{count}{code}", *values)
        state = _with_vector(case, state, numbers[int(digit) - 1], data)
    return state


def _saved_state(rng, case):
    """Bytes that `fxrstor` or `xrstor` accepts, most of the time."""
    control_word, status, tags, mxcsr = control(rng, None)
    if rng.random() < 0.05:
        mxcsr |= 1 << 20  # a reserved bit
    head = struct.pack("<HHB19xI4x", control_word, status, tags, mxcsr)
    header = rng.getrandbits(3) | (rng.random() < 0.1) << rng.choice((40, 70, 130, 200))
    state = case.state.with_memory(case.operand, head)
    return state.with_memory(case.operand + 512, header.to_bytes(64, "little"))


def _in_save_area(rng, case):
    """The same instruction on [rsi], mostly aligned, so that edx:eax is free to name the parts."""
    instruction = case.instruction.copy()
    instruction.memory_base, instruction.memory_index = Register.RSI, Register.NONE
    instruction.memory_displacement = instruction.memory_displ_size = 0
    instruction.memory_index_scale, instruction.segment_prefix = 1, Register.NONE
    encoder = Encoder(64)
    encoder.encode(instruction, instruction.ip)
    address = DATA + 64 * rng.randrange(48) + rng.choice((0,) * 10 + (8, 16, 32, PAGE))
    state = case.state.with_register(_RSI, address).with_register(_RDX, 0)
    state = state.with_register(_RAX, rng.getrandbits(3))
    code = bytes(encoder.take_buffer()).ljust(len(case.code), b"\xcc")
    return case._replace(code=code, instruction=instruction, operand=address, state=state)


def _environment(rng, case):
    control_word, status, _, _ = control(rng, None)
    if rng.random() < 0.5:
        status = status & 0x7F00 | case.state.fpu[FSW] & 0x7F
    fields = "<3H" if re.search("M14|M94", case.form) else "<3I"
    return struct.pack(fields, control_word, status, rng.getrandbits(16))


def prepare(rng, case):
    """A last change to a case, for a form that needs particular values."""
    name = case.form
    if case.instruction.is_invalid:
        return case
    if re.match("F?X(SAVE|RSTOR)", name):
        case = _in_save_area(rng, case)
        return case._replace(state=_saved_state(rng, case))
    state, data = case.state, b""
    if "LDMXCSR" in name:
        # Not bit 17: AMD's CPUs have it for misaligned SSE, an extension that the harness lacks.
        reserved = (rng.random() < 0.1) << rng.choice((16, 18, 31))
        data = struct.pack("<I", control(rng, None)[3] | reserved)
    elif name.startswith("FLDCW") and rng.random() < 0.8:
        data = struct.pack("<H", control(rng, None)[0])
    elif name.startswith(("FLDENV", "FRSTOR")) and rng.random() < 0.9:
        data = _environment(rng, case)
    elif name.startswith("FBLD"):
        digits = int(str(rng.randrange(10 ** rng.randrange(19))), 16)
        data = (rng.getrandbits(1) << 79 | digits).to_bytes(10, "little")
    elif name.startswith("F"):
        state = _x87_operands(rng, case)
    elif (fused := _FUSED.match(name)) and rng.random() < 0.6:
        state = _cancelling(rng, case, *fused.groups())
    return case._replace(state=state.with_memory(case.operand, data) if data else state)


# What may differ


def _split(data, bits):
    return list(struct.unpack(f"{8 * len(data) // bits}{'I' if bits == 32 else 'Q'}", data))


def _is_nan(lane, bits):
    return lane % (1 << bits - 1) > _top_exponent(bits) << _FRACTION_BITS[bits]


def _input_nans(case, bits):
    vectors = (_vector(case, case.state, number) for number in _vector_operands(case))
    return [lane for vector in vectors for lane in _split(vector, bits) if _is_nan(lane, bits)]


def _result_lanes(case, state, bits):
    return _split(state.ymm(_vector_operands(case)[0]), bits)


def _without_lanes(case, state, bits, is_hidden):
    kept = [0 if is_hidden(lane) else lane for lane in _result_lanes(case, state, bits)]
    data = b"".join(lane.to_bytes(bits // 8, "little") for lane in kept)
    return _with_vector(case, state, _vector_operands(case)[0], data)


def _is_normal_single(lane):
    return 0 < lane >> 23 & 0xFF < 0xFF


def _is_partial_remainder(case):
    if not case.form.startswith("FPREM"):
        return False
    dividend, divisor = (_st(case.state, place) >> 64 & 0x7FFF for place in (0, 1))  # exponents
    return dividend - divisor >= 64 or not divisor


def _without_status(state, bits):
    return state.with_fpu(FSW, (state.field(FSW) & ~bits).to_bytes(2, "little"))


def _without_stored_details(case, state):
    """The last instruction's addresses and opcode, and the other fields that vary by model."""
    name, hidden = case.form, ()
    if re.match("FN(STENV|SAVE)", name):
        hidden = [(6, 14)] if re.search("M14|M94", name) else [(12, 28)]
    elif re.match("F?XSAVE", name):
        hidden = [(5, MXCSR), (MXCSR + 4, ST0), (416, 513)]
    for start, end in hidden:
        state = state.with_memory(case.operand + start, bytes(end - start))
    return state


def blur(case, outcome):
    """The outcome, with what may differ between correct CPUs set to zero."""
    state, name = outcome.state, case.form
    if state.field(MXCSR) & _DENORMAL_FLAG << 7:
        state = state.with_fpu(MXCSR, bytes([state.fpu[MXCSR] & ~_DENORMAL_FLAG]))
    if state.field(FCW) & _DENORMAL_FLAG:
        state = _without_status(state, _DENORMAL_FLAG)
    if case.instruction.is_invalid:
        return outcome._replace(state=state)

    if name.startswith(("F", "X", "WAIT")):
        undefined = case.instruction.rflags_undefined
        state = _without_status(state, sum(c for bit, c in _CONDITIONS.items() if undefined & bit))
        state = _without_stored_details(case, state)
        if _LEAVES_C1.match(name):
            state = _without_status(state, _C1)
        if _HAS_LARGE_OPERAND.match(name):
            outcome = outcome._replace(address=outcome.address & -PAGE)
    if _TRANSCENDENTAL.match(name) or _is_partial_remainder(case):
        state = _without_status(state, _C0 | _C1 | _C3 if name.startswith("FPREM") else _C1)
        state = _with_st(_with_st(state, 0, 0), 1, 0)
    elif _APPROXIMATE.match(name):
        state = _without_lanes(case, state, 32, _is_normal_single)
    elif match := _KEEPS_A_NAN.match(name):
        bits = 32 if match[3] == "S" else 64
        if len(_input_nans(case, bits)) >= (1 if match[2] == "DP" else 2):
            state = _without_lanes(case, state, bits, lambda lane: _is_nan(lane, bits))
    return outcome._replace(state=state)


def _place_in_order(value):
    """Neighbouring 80-bit numbers get neighbouring integers."""
    exponent, significand = value >> 64 & 0x7FFF, value % (1 << 64)
    place = max(exponent - 1, 0) * _INTEGER_BIT + significand
    return -place - 2 if value >> 79 else place


def close_enough(case, native, emulated):
    """Whether the approximate results that `blur` hides are within their tolerance."""
    name, states = case.form, (native.state, emulated.state)
    if case.instruction.is_invalid:
        return True
    if _TRANSCENDENTAL.match(name):
        pairs = ([_place_in_order(_st(state, place)) for state in states] for place in (0, 1))
        return all(abs(first - second) <= 1 for first, second in pairs)
    if _is_partial_remainder(case):  # How far one step goes is up to the CPU.
        return native.state.field(FSW) & _C2 or native.state.st(0) == emulated.state.st(0)
    if _APPROXIMATE.match(name):  # by 1.5 * 2 ** -12, which is at most 6144 in the last place
        pairs = zip(*(_result_lanes(case, state, 32) for state in states), strict=True)
        return all(abs(first - second) <= 6145 for first, second in pairs)
    if match := _KEEPS_A_NAN.match(name):
        bits = 32 if match[3] == "S" else 64
        quiet = 1 << _FRACTION_BITS[bits] - 1
        allowed = {nan | quiet for nan in _input_nans(case, bits)} | {(1 << bits) - quiet}
        pairs = zip(*(_result_lanes(case, state, bits) for state in states), strict=True)
        return all(first == second or (first and second in allowed) for first, second in pairs)
    return True
