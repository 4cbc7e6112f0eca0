; The PS/2 keyboard. IRQ1 queues presses and releases, so none is lost however long a frame takes.
%include "platform/pc/pc.inc"

PS2_DATA            equ 0x60
PS2_STATUS          equ 0x64
PS2_COMMAND         equ 0x64
HAS_BYTE            equ 1 << 0
BUSY                equ 1 << 1
FROM_MOUSE          equ 1 << 5
WRITE_SETTINGS      equ 0x60
SETTINGS            equ 0b0110_0101         ; scan code set 1, no mouse, self-test passed, IRQ1
PATIENCE            equ 10_000              ; polls; a machine may have no controller

EXTENDED_PREFIX     equ 0xE0
RELEASE_BIT         equ 0x80
SCAN_CTRL           equ 0x1D
SCAN_LEFT_SHIFT     equ 0x2A
SCAN_RIGHT_SHIFT    equ 0x36
RING_EVENTS         equ 256                 ; so that a byte indexes it

variable scan_down, RELEASE_BIT             ; by scan code, as of the last interrupt
variable scan_prefix, 1
variable key_ring, RING_EVENTS * KeyEvent_size
variable ring_head, 1
variable ring_tail, 1

; The key of each scan code. The number pad's arrows and Enter share theirs with the others.
table scan_keys, RELEASE_BIT
    db      0, KEY_ESCAPE, "1234567890-=", KEY_BACKSPACE, KEY_TAB, "qwertyuiop[]", KEY_ENTER
    db      0, "asdfghjkl;'`", 0, "\zxcvbnm,./", 0, "*", 0, KEY_SPACE
    times 0x48 - ($ - scan_keys) db 0
    db      KEY_UP, 0, 0, KEY_LEFT, 0, KEY_RIGHT, 0, 0, KEY_DOWN
    times RELEASE_BIT - ($ - scan_keys) db 0
endtable

; Turn on the keyboard's interrupt, and drop whatever was typed at the loader.
proc keyboard_start
    call    controller_wait
    mov     al, WRITE_SETTINGS
    out     PS2_COMMAND, al
    call    controller_wait
    mov     al, SETTINGS
    out     PS2_DATA, al
    call    controller_wait
    mov     ecx, PATIENCE
.drain:
    in      al, PS2_DATA
    in      al, PS2_STATUS
    test    al, HAS_BYTE
    loopnz  .drain
endproc

; Wait, but not for ever, until the controller can take a byte.
leaf controller_wait
    mov     ecx, PATIENCE
.poll:
    in      al, PS2_STATUS
    test    al, BUSY
    loopnz  .poll
endproc

; The CPU aligns the stack and pushes five words; three more keep it aligned.
leaf keyboard_interrupt
    push    rax
    push    rcx
    push    rdx
    in      al, PS2_STATUS
    and     al, HAS_BYTE | FROM_MOUSE
    jz      .done
    mov     cl, al
    in      al, PS2_DATA
    cmp     cl, HAS_BYTE
    jne     .done
    call    keyboard_decode
.done:
    mov     al, END_OF_INTERRUPT
    out     PIC_COMMAND, al
    pop     rdx
    pop     rcx
    pop     rax
    iretq
endproc after_jump

; Queue the event that a byte from the keyboard completes. Only a change of state is one:
; not an auto-repeat, nor the release of a key that went down before the kernel started.
; in:   al = the byte
; out:  only rax, rcx and rdx change
leaf keyboard_decode
    movzx   ecx, al
    and     ecx, RELEASE_BIT - 1
    mov     dl, al
    xchg    dl, [scan_prefix]
    cmp     dl, EXTENDED_PREFIX
    jne     .real
    cmp     cl, SCAN_LEFT_SHIFT             ; with Num Lock, arrows come wrapped in false Shifts
    je      .done
    cmp     cl, SCAN_RIGHT_SHIFT
    je      .done
.real:
    test    al, RELEASE_BIT
    setz    al
    cmp     al, [scan_down + rcx]
    je      .done
    mov     [scan_down + rcx], al
    mov     cl, [scan_keys + rcx]
    test    cl, cl
    jz      .done

    movzx   edx, byte [ring_head]
    lea     edx, [key_ring + rdx * KeyEvent_size]
    mov     [rdx + KeyEvent.key], cl
    mov     byte [rdx + KeyEvent.action], KEY_RELEASED
    test    al, al
    jz      .describe
    mov     byte [rdx + KeyEvent.action], KEY_PRESSED
.describe:
    mov     al, MOD_CTRL
    mul     byte [scan_down + SCAN_CTRL]
    or      al, [scan_down + SCAN_LEFT_SHIFT]
    or      al, [scan_down + SCAN_RIGHT_SHIFT]
    mov     [rdx + KeyEvent.modifiers], al
    jnz     .untyped                        ; the layout is unknown: only plain keys type
    cmp     cl, KEY_SPACE
    jb      .untyped
    cmp     cl, KEY_BACKSPACE
    jb      .typed
.untyped:
    xor     ecx, ecx
.typed:
    mov     [rdx + KeyEvent.character], cl
    inc     byte [ring_head]
.done:
endproc

; Hand the queued events to the tick. Ctrl-C ends the game.
proc platform_read_keys
    call    keys_begin_tick
.event:
    movzx   eax, byte [ring_tail]
    cmp     al, [ring_head]
    je      .done
    mov     edi, [key_ring + rax * KeyEvent_size]
    inc     byte [ring_tail]
    cmp     edi, 'c' | KEY_PRESSED << 8 * KeyEvent.action | MOD_CTRL << 8 * KeyEvent.modifiers
    je      .quit
    call    key_report
    jmp     .event
.quit:
    xor     edi, edi
    call    platform_exit
.done:
endproc
