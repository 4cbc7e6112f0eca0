; The mouse, from a terminal's SGR reports: CSI < button ; column ; row M, or m for a release.
;
; A terminal cannot capture the pointer, so looking cannot be by movement alone. Over the middle
; of the screen a movement turns the view in proportion. In a margin along each edge the view
; keeps turning by itself, the faster the nearer the edge.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"
%include "platform/linux/keyboard.inc"

BUTTON_BITS         equ 3                   ; in a report's first number: left, middle, right, none
MOTION_BIT          equ 32
WHEEL_BIT           equ 64
OTHER_BUTTONS       equ -128                ; the bits of any further buttons

DEGREES_ACROSS      equ 144                 ; the turn for a movement over the whole screen
DEGREES_DOWN        equ 96
MARGIN_SHARE        equ 10                  ; a margin is this fraction of the screen
EDGE_RATE_ACROSS    equ 5 * POINTER_DEGREE / 2      ; the turn in a tick, at the very edge
EDGE_RATE_DOWN      equ POINTER_DEGREE
; A terminal does not report that the pointer has left its window. So turning in a margin stops
; after one full turn. And a long jump after a pause is taken for the pointer coming back in,
; and does not turn the view.
EDGE_TICKS          equ 360 * POINTER_DEGREE / EDGE_RATE_ACROSS
PAUSE_TICKS         equ 15

; How the mouse turns the view along one axis of the screen.
struc Axis
    .cells:         resd 1                  ; address of the count of cells along it
    .turn:          resd 1                  ; address of the turn that it adds to
    .sweep:         resd 1                  ; the turn for the whole screen; negative for rows
    .edge_rate:     resd 1                  ; the turn in a tick at the very edge; likewise
endstruc

table axes, 2 * Axis_size
    dd      text_columns, pointer_turn_right, DEGREES_ACROSS * POINTER_DEGREE, EDGE_RATE_ACROSS
    dd      text_rows, pointer_turn_up, -DEGREES_DOWN * POINTER_DEGREE, -EDGE_RATE_DOWN
endtable

string reports_on, CSI, "?1002h", CSI, "?1003h", CSI, "?1006h"
string reports_off, CSI, "?1003l", CSI, "?1002l", CSI, "?1006l"

variable mouse_refused, 4                   ; 1 after --no-mouse
variable look_place, Place_size             ; where the last movement ended
variable ticks_at_rest, 4                   ; ticks since then, plus 1; 0 if the place is unknown

; Choose what the mouse does, and turn the terminal's reports on or off to suit.
; in:   edi = POINTER_*
proc pointer_set_mode
    cmp     dword [mouse_refused], 0
    jne     .done
    mov     eax, edi
    xchg    eax, [pointer_mode]
    cmp     eax, edi
    je      .done
    mov     dword [ticks_at_rest], 0
    mov     esi, reports_off
    test    edi, edi
    jz      .send
    test    eax, eax
    jnz     .done
    mov     esi, reports_on
.send:
    call    output_string
    call    output_flush
.done:
endproc

; Queue the request for reports, if the game is using the mouse.
leaf mouse_resume
    mov     esi, reports_on
    tail_call queue_if_in_use
endproc after_jump

; Queue the end of the reports, likewise.
leaf mouse_suspend
    mov     esi, reports_off
    tail_call queue_if_in_use
endproc after_jump

; Add a string to the output if the game is using the mouse, and forget where the pointer was.
; in:   rsi = string
leaf queue_if_in_use
    mov     dword [ticks_at_rest], 0
    cmp     dword [pointer_mode], POINTER_OFF
    jne     output_string
endproc

; The window has lost the focus, so releases will not be reported. Release every key, and stop
; turning the view.
leaf lose_focus
    mov     dword [ticks_at_rest], 0
    tail_call keys_release_all
endproc after_jump

; Turn a report from the terminal into an event or a turn of the view.
; in:   edi = its final byte, rsi = Sequence *
proc take_mouse_report, rbx, rbp
    alias   final, rbx
    alias   place, rbp
    cmp     dword [pointer_mode], POINTER_OFF
    je      .done
    mov     final.d, edi
    mov     eax, [rsi + Sequence.mouse_row]
    mov     ecx, 1
    call    nearest_cell
    shl     eax, 8 * Place.row
    mov     place.d, eax
    mov     eax, [rsi + Sequence.mouse_column]
    xor     ecx, ecx
    call    nearest_cell
    or      place.d, eax

    mov     eax, [rsi + Sequence.key]
    test    eax, OTHER_BUTTONS
    jnz     .done
    test    al, MOTION_BIT
    jnz     .moved
    mov     [pointer_place], place.d
    mov     edi, eax
    and     edi, BUTTON_BITS
    test    al, WHEEL_BIT
    jnz     .wheel
    cmp     edi, BUTTON_BITS
    je      .done
    add     edi, KEY_MOUSE_LEFT | KEY_PRESSED << 8 * KeyEvent.action
    cmp     final.b, 'M'
    je      .button
    add     edi, KEY_RELEASED - KEY_PRESSED << 8 * KeyEvent.action
.button:
    tail_call key_report

.wheel:
    cmp     edi, KEY_WHEEL_DOWN - KEY_WHEEL_UP      ; the other two roll sideways
    ja      .done
    add     edi, KEY_WHEEL_UP | KEY_PRESSED << 8 * KeyEvent.action
    tail_call key_queue

.moved:
    mov     edi, place.d
    cmp     dword [pointer_mode], POINTER_LOOK
    je      .look
    tail_call pointer_moved
.look:
    call    look_by_movement
.done:
endproc

; Convert a column or a row of the terminal to one of the view. They differ in a terminal so large
; that the view is centred in it.
; in:   eax = its number, from 1; ecx = 0 for a column, 1 for a row
; out:  eax = the nearest of the view's, from 0
leaf nearest_cell
    changes_only rax, rcx, rdx
    movzx   edx, word [view_corner + rcx * 2]
    stc
    sbb     eax, edx
    jae     .not_before
    xor     eax, eax
.not_before:
    imul    ecx, Axis_size
    mov     edx, [axes + rcx + Axis.cells]
    mov     edx, [rdx]
    dec     edx
    cmp     eax, edx
    cmova   eax, edx
endproc

; Clamp a column or a row to the part of the screen between the margins.
; in:   eax = a column or a row, rsi = its Axis *
; out:  eax = the nearest that is in neither margin, ecx = the width of a margin
leaf clamp_to_middle
    changes_only rax, rcx, rdx
    mov     edx, [rsi + Axis.cells]
    mov     edx, [rdx]
    ; Divide by MARGIN_SHARE, by multiplying and shifting.
    imul    ecx, edx, (1 << 16) / MARGIN_SHARE + 1
    shr     ecx, 16
    cmp     ecx, 1
    adc     ecx, 0                          ; at least 1
    sub     edx, ecx
    dec     edx
    cmp     eax, ecx
    cmovb   eax, ecx
    cmp     eax, edx
    cmova   eax, edx
endproc

; Turn the view by the part of a movement that was between the margins.
; in:   edi = the Place where it ended
proc look_by_movement
    alias   before, r8
    alias   pause, r9
    alias   distance, r10
    mov     before.d, edi
    xchg    before.d, [look_place]
    mov     pause.d, 1
    xchg    pause.d, [ticks_at_rest]
    test    pause.d, pause.d
    jz      .done
    mov     esi, axes
.axis:
    movzx   eax, di
    call    clamp_to_middle
    mov     distance.d, eax
    movzx   eax, before.w
    call    clamp_to_middle
    sub     distance.d, eax
    cmp     pause.d, PAUSE_TICKS
    jbe     .turn
    lea     eax, [distance + rcx]           ; ignore a jump that is longer than a margin is wide
    add     ecx, ecx
    cmp     eax, ecx
    ja      .next
.turn:
    mov     eax, [rsi + Axis.sweep]
    imul    distance.d
    mov     ecx, [rsi + Axis.cells]
    idiv    dword [rcx]
    mov     ecx, [rsi + Axis.turn]
    add     [rcx], eax
.next:
    shr     edi, 8 * Place.row
    shr     before.d, 8 * Place.row
    add     esi, Axis_size
    cmp     esi, axes + axes.bytes
    jb      .axis
.done:
endproc

; Keep turning the view while the pointer rests in a margin. It is called once a tick.
proc look_from_margins
    alias   depth, r8
    mov     eax, [ticks_at_rest]
    dec     eax
    cmp     eax, EDGE_TICKS
    jae     .done
    inc     dword [ticks_at_rest]
    mov     edi, [look_place]
    mov     esi, axes
.axis:
    movzx   eax, di
    mov     depth.d, eax
    call    clamp_to_middle
    sub     depth.d, eax
    mov     eax, [rsi + Axis.edge_rate]
    imul    depth.d
    idiv    ecx
    mov     ecx, [rsi + Axis.turn]
    add     [rcx], eax
    shr     edi, 8 * Place.row
    add     esi, Axis_size
    cmp     esi, axes + axes.bytes
    jb      .axis
.done:
endproc
