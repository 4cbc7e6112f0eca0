; The PS/2 mouse. It sends packets of three bytes: the buttons, and the movement to the right
; and away from the player. One with a wheel can be asked to add a fourth.
%include "platform/pc/pc.inc"

SET_DEFAULTS        equ 0xF6
SET_RATE            equ 0xF3
IDENTIFY            equ 0xF2
START_REPORTS       equ 0xF4
ACKNOWLEDGED        equ 0xFA
HAS_WHEEL           equ 3                   ; an answer to IDENTIFY

; In a packet's first byte.
BUTTON_BITS         equ 0b111
ALWAYS_SET          equ 1 << 3
X_SIGN_BIT          equ 4                   ; the ninth bit of each movement
Y_SIGN_BIT          equ 5
OVERFLOWED          equ 0b11 << 6

TURN_PER_COUNT      equ POINTER_DEGREE / 6
RING_BYTES          equ 4096

; Setting the rates 200, 100 and 80 in a row is the signal that turns a mouse's wheel on. Then the
; rate is set to the usual 100 reports a second, and the mouse is asked what it is.
table wheel_knock
    db      SET_RATE, 200, SET_RATE, 100, SET_RATE, 80, SET_RATE, 100, IDENTIFY
endtable

; In the order of their bits.
table button_keys
    db      KEY_MOUSE_LEFT, KEY_MOUSE_RIGHT, KEY_MOUSE_MIDDLE
endtable

variable mouse_ring, RING_BYTES
variable bytes_queued, 4
variable bytes_taken, 4
variable has_wheel, 4                       ; 1 or 0
variable buttons_down, 4
variable cursor_x, 4                        ; in pixels
variable cursor_y, 4
variable cursor_visible, 1                  ; it appears when it first moves

; Set the mouse up, if there is one.
proc mouse_start, rbx
    alias   next, rbx
    mov     dword [cursor_x], SCREEN_WIDTH / 2
    mov     dword [cursor_y], SCREEN_HEIGHT / 2
    mov     edi, SET_DEFAULTS
    call    ps2_tell_mouse
    cmp     eax, ACKNOWLEDGED
    jne     .done
    mov     next.d, wheel_knock
.knock:
    movzx   edi, byte [next]
    call    ps2_tell_mouse
    inc     next.d
    cmp     next.d, wheel_knock + wheel_knock.bytes
    jb      .knock
    call    ps2_hear_mouse
    cmp     eax, HAS_WHEEL
    sete    [has_wheel]
    mov     edi, START_REPORTS
    call    ps2_tell_mouse
.done:
endproc

; Choose what the mouse does. The arrow is hidden until the mouse next moves.
; in:   edi = POINTER_*
leaf pointer_set_mode
    cmp     edi, [pointer_mode]
    je      .done
    mov     [pointer_mode], edi
    mov     al, 0
    xchg    al, [cursor_visible]
    or      [cursor_moved], al
.done:
endproc

; Store a byte for the next tick. It is called from the interrupt.
; in:   al = the byte
leaf mouse_queue
    changes_only rcx
    mov     ecx, [bytes_queued]
    and     ecx, RING_BYTES - 1
    mov     [mouse_ring + rcx], al
    inc     dword [bytes_queued]
endproc

; Act on every complete packet in the ring buffer.
proc mouse_read
.packet:
    mov     esi, [bytes_taken]
    mov     eax, [bytes_queued]
    sub     eax, esi
    mov     ecx, [has_wheel]
    add     ecx, 3
    cmp     eax, ecx
    jb      .done
    mov     edx, ecx
    xor     edi, edi
.byte:                                      ; the last first, so that the first ends up lowest
    lea     eax, [rsi + rcx - 1]
    and     eax, RING_BYTES - 1
    shl     edi, 8
    mov     dil, [mouse_ring + rax]
    loop    .byte
    inc     dword [bytes_taken]
    test    edi, ALWAYS_SET                 ; if not, a byte was lost: look for the next start
    jz      .packet
    add     esi, edx
    mov     [bytes_taken], esi
    cmp     dword [pointer_mode], POINTER_OFF
    je      .packet
    call    take_packet
    jmp     .packet
.done:
endproc

; Turn a packet into a movement, presses and releases of buttons, and notches of the wheel.
; in:   edi = its bytes, with the first in the low byte
proc take_packet, rbx, rbp
    alias   packet, rbx
    alias   button, rbp
    mov     packet.d, edi
    test    packet.b, OVERFLOWED
    jnz     .buttons
    mov     eax, packet.d
    shr     eax, 8
    bt      packet.d, X_SIGN_BIT
    sbb     edi, edi                        ; all ones if it is negative: the sign, extended
    mov     dil, al
    shr     eax, 8
    bt      packet.d, Y_SIGN_BIT
    sbb     esi, esi
    mov     sil, al
    call    take_movement

.buttons:
    xor     button.d, button.d
.button:
    mov     eax, [buttons_down]
    xor     eax, packet.d
    bt      eax, button.d
    jnc     .next
    mov     edi, KEY_RELEASED << 8 * KeyEvent.action
    bt      packet.d, button.d
    jnc     .report
    mov     edi, KEY_PRESSED << 8 * KeyEvent.action
.report:
    mov     dil, [button_keys + button]
    call    key_report
.next:
    inc     button.d
    cmp     button.d, button_keys.bytes
    jb      .button
    mov     [buttons_down], packet.d

    sar     packet.d, 24                    ; notches of the wheel, toward the player
    jz      .done
    mov     edi, KEY_WHEEL_DOWN | KEY_PRESSED << 8 * KeyEvent.action
    jns     .notch
    mov     dil, KEY_WHEEL_UP
    neg     packet.d
.notch:
    call    key_queue
    dec     packet.d
    jnz     .notch
.done:
endproc

; Move the arrow or turn the view, as pointer_mode says.
; in:   edi = counts to the right, esi = counts away from the player
leaf take_movement
    cmp     dword [pointer_mode], POINTER_LOOK
    je      .look
    mov     eax, edi
    or      eax, esi
    or      [cursor_moved], al
    or      [cursor_moved], ah
    jz      .place
    mov     byte [cursor_visible], 1
.place:
    neg     esi
%macro move_cursor 4.nolist                 ; variable, distance, pixels to a cell, cells
    mov     eax, [%1]
    xor     edx, edx
    add     eax, %2
    cmovs   eax, edx
    mov     ecx, %3 * %4 - 1
    cmp     eax, ecx
    cmova   eax, ecx
    mov     [%1], eax
    mov     ecx, %3
    div     ecx
%endmacro
    move_cursor cursor_x, edi, GLYPH_WIDTH, COLUMNS
    mov     edi, eax
    move_cursor cursor_y, esi, GLYPH_HEIGHT, ROWS
    shl     eax, 8 * Place.row
    or      edi, eax
    tail_call pointer_moved

.look:
    imul    edi, TURN_PER_COUNT
    imul    esi, TURN_PER_COUNT
    add     [pointer_turn_right], edi
    add     [pointer_turn_up], esi
endproc
