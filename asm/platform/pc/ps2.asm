; The PS/2 controller, which the keyboard and the mouse share. Its interrupts only queue what
; has come, so nothing is lost however long a frame takes.
%include "platform/pc/pc.inc"

PS2_DATA            equ 0x60
PS2_STATUS          equ 0x64
PS2_COMMAND         equ 0x64
HAS_BYTE            equ 1 << 0
BUSY                equ 1 << 1
FROM_MOUSE          equ 1 << 5

WRITE_SETTINGS      equ 0x60
WRITE_TO_MOUSE      equ 0xD4
QUIET_SETTINGS      equ 0b0100_0100         ; scan code set 1, both devices on, self-test passed
BOTH_INTERRUPTS     equ 0b11
PATIENCE            equ 30_000              ; polls; a machine may have no controller, or no mouse

; Turn on the keyboard, and the mouse if there is one. Drop whatever was typed at the loader.
proc ps2_start
    mov     edi, QUIET_SETTINGS
    call    write_settings
    call    drain
    call    mouse_start
    mov     edi, QUIET_SETTINGS | BOTH_INTERRUPTS
    call    write_settings
    call    drain
endproc

; Write the controller's configuration byte.
; in:   dil = the controller's settings
leaf write_settings
    mov     esi, WRITE_SETTINGS
    tail_call send_command
endproc after_jump

; Send the controller a command that takes one byte.
; in:   sil = a command of the controller, dil = the byte that it takes
proc send_command
    changes_only rax, rcx
    call    await_controller
    mov     eax, esi
    out     PS2_COMMAND, al
    call    await_controller
    mov     eax, edi
    out     PS2_DATA, al
    call    await_controller
endproc

; Wait until the controller can take a byte, or PATIENCE runs out.
leaf await_controller
    changes_only rax, rcx
    mov     ecx, PATIENCE
.poll:
    in      al, PS2_STATUS
    test    al, BUSY
    loopnz  .poll
endproc

; Drop every byte that is waiting.
leaf drain
    mov     ecx, PATIENCE
.byte:
    in      al, PS2_DATA
    in      al, PS2_STATUS
    test    al, HAS_BYTE
    loopnz  .byte
endproc

; Send the mouse a byte, while interrupts are off.
; in:   dil = the byte
; out:  eax = its answer, or -1 if none came
proc ps2_tell_mouse
    mov     esi, WRITE_TO_MOUSE
    call    send_command
    tail_call ps2_hear_mouse
endproc after_jump

; Wait for a byte from the mouse, while interrupts are off. Bytes from the keyboard are dropped.
; out:  eax = the byte, or -1 if none came
leaf ps2_hear_mouse
    mov     ecx, PATIENCE
.poll:
    in      al, PS2_STATUS
    test    al, HAS_BYTE
    jz      .again
    test    al, FROM_MOUSE
    in      al, PS2_DATA
    movzx   eax, al
    jnz     .done
.again:
    loop    .poll
    or      eax, -1
.done:
endproc

; The handler of IRQ12. It comes through both interrupt controllers, so both are acknowledged.
leaf mouse_interrupt
    push    rax
    mov     al, END_OF_INTERRUPT
    out     SECOND_PIC_COMMAND, al
    pop     rax
    jmp     keyboard_interrupt
endproc after_jump

; The handler of IRQ1, and the rest of IRQ12's. The status tells which device a byte is from. The
; CPU aligns the stack and pushes five quadwords, so pushing three more aligns it for a call.
leaf keyboard_interrupt
    push    rax
    push    rcx
    push    rdx
    in      al, PS2_STATUS
    test    al, HAS_BYTE
    jz      .done
    test    al, FROM_MOUSE
    in      al, PS2_DATA
    jnz     .mouse
    call    keyboard_decode
    jmp     .done
.mouse:
    call    mouse_queue
.done:
    mov     al, END_OF_INTERRUPT
    out     PIC_COMMAND, al
    pop     rdx
    pop     rcx
    pop     rax
    iretq
endproc after_jump
