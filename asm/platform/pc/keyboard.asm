; The PS/2 keyboard. The interrupt turns its scan codes (set 1) into key events in a ring buffer,
; and each tick takes them from there.
%include "platform/pc/pc.inc"

EXTENDED_PREFIX     equ 0xE0
RELEASE_BIT         equ 0x80
SCAN_CTRL           equ 0x1D
SCAN_LEFT_SHIFT     equ 0x2A
SCAN_RIGHT_SHIFT    equ 0x36
RING_EVENTS         equ 256                 ; so that an index of one byte wraps by itself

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

; The codes that mean the same after EXTENDED_PREFIX: Enter, Ctrl, the slash and the arrows. Any
; other is a media key, or one of the false Shifts that wrap an arrow while Num Lock is on.
table extended_twins
    db      0x1C, SCAN_CTRL, 0x35, 0x48, 0x4B, 0x4D, 0x50
endtable

; Handle a byte from the keyboard, in the interrupt. An event is queued only when a key changes
; state: not for an auto-repeat, nor for the release of a key that was down before the kernel began.
; in:   al = the byte
leaf keyboard_decode
    changes_only rax, rcx, rdx
    movzx   ecx, al
    and     ecx, RELEASE_BIT - 1
    mov     dl, al
    xchg    dl, [scan_prefix]
    cmp     dl, EXTENDED_PREFIX
    jne     .real
    mov     edx, extended_twins.bytes
.twin:
    cmp     cl, [extended_twins + rdx - 1]
    je      .real
    dec     edx
    jnz     .twin
    return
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
    or      al, [scan_down + SCAN_LEFT_SHIFT] ; 1, which is MOD_SHIFT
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

; Hand the queued events of the keyboard and the mouse to the tick.
proc platform_read_keys
    call    keys_begin_tick
.event:
    movzx   eax, byte [ring_tail]
    cmp     al, [ring_head]
    je      .mouse
    mov     edi, [key_ring + rax * KeyEvent_size]
    inc     byte [ring_tail]
    call    deliver_key
    jmp     .event
.mouse:
    call    mouse_read
endproc

; Pass a key to the game. One pressed with Ctrl is a command, and never counts as held. Ctrl-C ends
; the game, unless the game has asked for it.
; in:   edi = KeyEvent
leaf deliver_key
    mov     eax, edi
    shr     eax, 8 * KeyEvent.action
    cmp     al, KEY_RELEASED
    je      key_report
    test    ah, MOD_CTRL
    jz      key_report
    cmp     dil, 'c'
    jne     key_queue
    cmp     dword [platform_keep_interrupt], 0
    jne     key_queue
    xor     edi, edi
    tail_call platform_exit
endproc after_jump
