; Lines of text to COM1, at 115,200 baud. A machine without the port loses them.
%include "platform/pc/pc.inc"

LINE_STATUS         equ COM1 + 5
CAN_SEND            equ 1 << 5
PATIENCE            equ 10_000              ; polls, of about a microsecond each

; Pairs of a register and its value: no interrupts, a divisor of 1, eight bits, FIFOs on.
table serial_setup
    db      1, 0, 3, 0x80, 0, 1, 1, 0, 3, 0x03, 2, 0x07
endtable

; Set the speed and the framing.
leaf serial_start
    xor     ecx, ecx
.write:
    movzx   edx, byte [serial_setup + rcx]
    add     edx, COM1
    mov     al, [serial_setup + rcx + 1]
    out     dx, al
    add     ecx, 2
    cmp     ecx, serial_setup.bytes
    jb      .write
endproc

; Send a string and a line end.
; in:   rdi = string
proc serial_line
.character:
    movzx   esi, byte [rdi]
    test    esi, esi
    jz      .end
    call    serial_send
    inc     rdi
    jmp     .character
.end:
    mov     esi, `\r`
    call    serial_send
    mov     esi, `\n`
    tail_call serial_send
endproc after_jump

; Wait until the port can take a byte, and send one.
; in:   esi = byte
leaf serial_send
    changes_only rax, rcx, rdx
    mov     ecx, PATIENCE
    mov     edx, LINE_STATUS
.wait:
    in      al, dx
    test    al, CAN_SEND
    loopz   .wait
    mov     edx, COM1
    mov     eax, esi
    out     dx, al
endproc
