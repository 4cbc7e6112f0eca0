; Sizing the canvas to the terminal, and sending a frame. screen.inc explains the terms.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

variable canvas, CANVAS_BYTES
variable canvas_width, 4
variable canvas_height, 4
variable canvas_stride, 4
variable canvas_look, 4
variable canvas_cell_height, 4
variable text_columns, 4
variable text_rows, 4
variable cell_pitch, 4              ; cells from one row to the next
variable view_corner, Place_size    ; the view's top left cell in the terminal
variable terminal_size, 4           ; rows << 16 | columns
variable pixel_look_wanted, 4
variable platform_cramped, 4
variable screen_is_stale, 4         ; not 0 if the screen must be cleared before drawing

table canvas_cell_width
    dd      1
endtable

; Synchronised output: a terminal that knows it shows all that comes between these two at once.
string frame_begins, CSI, "?2026h"
string frame_ends, CSI, "?2026l"
string wipe_sequence, CSI, "0m", CSI, "2J"
string cramped_notice, CSI, "HToo small", `\r\n`, "Needs 20x8"

; Ask for the other look, at the next platform_resize.
leaf platform_switch_look
    xor     dword [pixel_look_wanted], 1
    mov     dword [resize_flag], 1
endproc

; Fit the view to the terminal's width or height, and set platform_cramped if that is too small.
; in:   eax = the terminal's cells, ecx = the least that the view needs, edx = the most that it uses
; out:  eax = cells to use, edx = cells to leave before them
leaf fit_side
    changes_only rax, rdx
    cmp     eax, ecx
    jae     .enough
    mov     dword [platform_cramped], 1
    mov     eax, ecx
.enough:
    cmp     eax, edx
    cmovb   edx, eax
    sub     eax, edx
    shr     eax, 1
    xchg    eax, edx
endproc

; Apply any pending change of size or look.
; out:  eax = 1 if the canvas has changed shape, else 0
proc platform_resize, rbx, rbp, r12
    alias   columns, rbx
    alias   rows, rbp
    alias   reshaped, r12
    xor     eax, eax
    xchg    eax, [resize_flag]
    test    eax, eax
    jz      .done

    call    get_terminal_size
    mov     rows.d, edx
    shl     edx, 16
    or      edx, eax
    mov     ecx, edx
    xchg    ecx, [terminal_size]
    xor     ecx, edx
    or      ecx, [platform_cramped]
    or      [screen_is_stale], ecx
    mov     dword [platform_cramped], 0
    mov     ecx, MIN_COLUMNS
    mov     edx, MAX_COLUMNS
    call    fit_side
    mov     columns.d, eax
    mov     edi, edx
    mov     eax, rows.d
    mov     ecx, MIN_ROWS
    mov     edx, MAX_ROWS
    call    fit_side
    mov     rows.d, eax
    mov     esi, edx
    mov     [view_corner + Place.column], di
    mov     [view_corner + Place.row], si
    mov     dword [ticks_at_rest], 0        ; the pointer's last place no longer means anything
    mov     edx, columns.d
    mov     ecx, rows.d
    call    plan_moves

    mov     edi, columns.d
    mov     esi, rows.d
    call    shape_canvas
    mov     reshaped.d, eax
    ; Even at the same size: it may have shrunk and grown again.
    call    forget_screen
    mov     eax, reshaped.d
.done:
endproc

; Lay the canvas and the text out for a size, in the wanted look.
; in:   edi = columns, esi = rows
; out:  eax = 1 if the canvas has changed shape, else 0
proc shape_canvas
    mov     edx, [pixel_look_wanted]
    inc     edx
    xor     eax, eax
    cmp     edi, [text_columns]
    jne     .changed
    cmp     esi, [text_rows]
    jne     .changed
    cmp     edx, [canvas_cell_height]
    je      .done
.changed:
    mov     [text_columns], edi
    mov     [text_rows], esi
    mov     [canvas_cell_height], edx
    lea     eax, [rdx - 1]
    mov     [canvas_look], eax
    mov     [canvas_width], edi
    imul    esi, edx
    mov     [canvas_height], esi
    or      edi, 3                          ; the next multiple of four above the width
    inc     edi
    mov     [cell_pitch], edi
    add     edi, edi
    mov     [canvas_stride], edi
    call    text_clear
    mov     eax, 1
.done:
endproc

; Decide whether to draw. A terminal that is too small gets its notice here.
; out:  eax = 1 if the screen can take a frame now, 0 to drop it
proc platform_ready
    cmp     dword [output_length], 0
    jne     .busy
    cmp     dword [platform_cramped], 0
    jne     .cramped
    tail_call link_ready

.cramped:
    cmp     dword [screen_is_stale], 0
    je      .busy
    call    wipe_screen
    mov     esi, cramped_notice
    call    output_string
    call    output_flush
.busy:
    xor     eax, eax
endproc

; Add the sequence that clears the screen to the output.
proc wipe_screen
    mov     dword [screen_is_stale], 0
    mov     esi, wipe_sequence
    call    output_string
    call    reset_pen
endproc

; Send what has changed, in one write. If the screen is not ready, the changes wait.
proc platform_present
    call    platform_ready
    test    eax, eax
    jz      .done
    mov     rdi, [tick_time]
    call    fps_count_frame
    call    find_changes
    test    eax, eax
    jz      .done

    mov     esi, frame_begins
    call    output_string
    cmp     dword [screen_is_stale], 0
    je      .encode
    call    wipe_screen
.encode:
    call    encode_runs
    cmp     dword [link_answers], 0
    je      .send
    call    link_ask
.send:
    mov     esi, frame_ends
    call    output_string
    call    output_flush
.done:
endproc
