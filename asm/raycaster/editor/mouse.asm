; The mouse in the editor. The left button paints or picks a brush, the right one erases, and
; the wheel moves up and down the map.
%include "raycaster/editor/editor.inc"

WHEEL_ROWS          equ 3

variable mouse_is_down, 4                   ; 1 during a stroke: a drag with a button down
variable brush_before, 4                    ; the brush to go back to, since a stroke may erase

; Act on a press, a release or a movement of the mouse, or on a notch of its wheel.
; in:   edi = KeyEvent of the mouse, esi = its Place
proc editor_mouse, rbx, rbp
    alias   event, rbx
    alias   place, rbp
    mov     event.d, edi
    mov     place.d, esi
    shr     edi, 8 * KeyEvent.action
    cmp     dil, KEY_RELEASED
    jne     .in_use
    tail_call end_stroke
.in_use:
    cmp     byte [editor_mode], MODE_ROOM
    ja      .done                           ; a question is open
    cmp     event.b, KEY_POINTER
    ja      .wheel
    mov     edi, place.d
    call    cell_under
    cmp     event.b, KEY_POINTER
    je      .moved

    call    note_mouse_use
    and     dword [editor_notice], 0
    test    eax, eax
    js      .panel
    mov     [editor_cursor], eax
    cmp     byte [editor_mode], MODE_ROOM
    je      .end_room
    xor     edi, edi
    cmp     event.b, KEY_MOUSE_RIGHT
    sete    dil
    tail_call begin_stroke
.end_room:
    call    follow_tool
    tail_call finish
.panel:
    mov     edi, place.d
    call    brush_under
    test    eax, eax
    js      .done
    mov     [editor_brush], eax
    tail_call follow_tool

.moved:
    test    eax, eax
    js      .done
    cmp     byte [editor_mode], MODE_ROOM
    je      .drag
    cmp     byte [mouse_is_down], 0
    je      .done
.drag:
    call    note_mouse_use
    mov     edi, eax
    tail_call drag_cursor

.wheel:
    call    end_stroke
    mov     byte [editor_stale], 1
    mov     byte [scroll_margin], WHEEL_ROWS
    mov     eax, [view_down + Axis.first]   ; move the cursor to the view's edge, so it scrolls
    cmp     event.b, KEY_WHEEL_UP
    je      .row
    add     eax, [view_down + Axis.count]
    dec     eax
.row:
    shl     eax, MAP_SHIFT
    and     dword [editor_cursor], MAP_SIDE - 1
    or      [editor_cursor], eax
    cmp     byte [editor_mode], MODE_ROOM
    jne     .done
    tail_call follow_tool
.done:
endproc

; Ask for a redraw, and stop the map from scrolling away from under the pointer.
leaf note_mouse_use
    changes_only
    mov     byte [editor_stale], 1
    mov     byte [scroll_margin], 0
endproc

; Find the cell of the map at a place on the screen.
; in:   edi = Place
; out:  eax = the cell of the map that is shown there, or NO_CELL
leaf cell_under
    movzx   eax, di
    shr     edi, 16
    sub     eax, [view_across + Axis.origin]
    shr     eax, 1
    sub     edi, [view_down + Axis.origin]
    cmp     eax, [view_across + Axis.count]
    jae     .outside
    cmp     edi, [view_down + Axis.count]
    jae     .outside
    add     edi, [view_down + Axis.first]
    shl     edi, MAP_SHIFT
    add     eax, [view_across + Axis.first]
    add     eax, edi
    return
.outside:
    or      eax, NO_CELL
endproc

; Begin a stroke: put the pen down at the cursor.
; in:   edi = 1 to erase, 0 to paint with the brush
proc begin_stroke, rbx
    mov     ebx, edi
    call    end_stroke
    call    finish
    mov     byte [mouse_is_down], 1
    mov     byte [editor_mode], MODE_PEN
    mov     eax, [editor_brush]
    mov     [brush_before], eax
    test    ebx, ebx
    jz      .paint
    mov     byte [editor_brush], TILE_BLANK
.paint:
    tail_call paint_at_cursor
endproc after_jump

; End the stroke, if one is under way, and keep it as one step of undo.
leaf end_stroke
    shr     dword [mouse_is_down], 1        ; clear it, and get its old value in CF
    jnc     .done
    mov     byte [editor_stale], 1
    mov     eax, [brush_before]
    mov     [editor_brush], eax
    tail_call finish
.done:
endproc

; Move the cursor to a cell one step at a time, so that a quick stroke has no gaps.
; in:   edi = cell
proc drag_cursor, rbx
    alias   target, rbx
    mov     target.d, edi
.step:
    mov     eax, [editor_cursor]
    cmp     eax, target.d
    je      .done
    mov     edx, target.d
    mov     ecx, target.d
    and     edx, MAP_SIDE - 1
    shr     ecx, MAP_SHIFT
    mov     esi, eax
    and     eax, MAP_SIDE - 1
    shr     esi, MAP_SHIFT
    mov     edi, EAST
    sub     edx, eax
    jns     .rows
    neg     edx
    mov     dil, WEST
.rows:
    mov     eax, SOUTH
    sub     ecx, esi
    jns     .longer
    neg     ecx
    mov     al, NORTH
.longer:
    cmp     ecx, edx
    cmova   edi, eax
    call    move_cursor
    jmp     .step
.done:
endproc
