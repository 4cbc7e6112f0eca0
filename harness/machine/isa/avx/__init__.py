from harness.machine.faults import INVALID_OPCODE, UNSUPPORTED


def split(code, instruction):
    code.fault(INVALID_OPCODE, UNSUPPORTED)
