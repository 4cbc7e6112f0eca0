; The view: where it lies in the canvas, and the projection that walls and sprites share.
;
; "Camera space" measures a place from the player: its depth straight ahead, and its offset to the
; right. The "camera plane" is a line across the view at depth 1, through which the columns' rays
; are evenly spread.
%include "raycaster/render/render.inc"

BORDER_COLUMNS      equ 2
BORDER_AND_HUD_ROWS equ 3
LARGE_VIEW_CELLS    equ 4096

variable view_origin, 8             ; the address of its top left pixel
variable view_width, 4              ; in pixels
variable view_height, 4
variable view_columns, 4            ; in text cells
variable view_rows, 4
variable pixel_rows, 4              ; pixels down in one "art row", which is two pixels across long
variable art_rows, 4                ; the view's height in art rows; in a terminal, its text rows
variable view_detail, 4             ; the texels worth showing across a cell at a distance of 1
variable view_is_large, 4           ; 1 if frames are so long that blocks.asm should save bytes
variable camera_cos, 4
variable camera_sin, 4
variable plane_offsets, MAX_COLUMNS * 4     ; where each column's ray crosses the camera plane
variable z_buffer, MAX_COLUMNS * 4  ; each column's wall distance x1024

; Fit the view inside the border, and spread its columns over the camera plane.
leaf view_init
    alias   width, rsi
    mov     width.d, [text_columns]
    sub     width.d, BORDER_COLUMNS
    mov     [view_columns], width.d
    mov     eax, [text_rows]
    sub     eax, BORDER_AND_HUD_ROWS
    mov     [view_rows], eax
    mov     ecx, eax
    imul    ecx, width.d
    cmp     ecx, LARGE_VIEW_CELLS
    setae   [view_is_large]
    imul    eax, [canvas_cell_height]
    mov     [view_height], eax
    mov     ecx, [canvas_look]
    shr     eax, cl
    mov     [art_rows], eax
    inc     ecx
    mov     [pixel_rows], ecx
    mov     eax, [canvas_cell_width]
    imul    width.d, eax
    mov     [view_width], width.d
    mov     ecx, [canvas_cell_height]
    imul    ecx, [canvas_stride]
    lea     ecx, [canvas + rcx + rax * PIXEL_BYTES]
    mov     [view_origin], rcx
    imul    eax, width.d, RAY_UNIT * RAY_UNIT / (2 * PLANE) * 3 / 4
    shr     eax, RAY_SHIFT                  ; three texels to four columns, to avoid shimmer
    mov     [view_detail], eax

    xor     ecx, ecx
.column:
    lea     eax, [rcx * 2 + 1]
    sub     eax, width.d
    imul    eax, PLANE
    cdq
    idiv    width.d
    mov     [plane_offsets + rcx * 4], eax
    inc     ecx
    cmp     ecx, width.d
    jb      .column
endproc

; Point the camera the way that the player faces.
leaf camera_aim
    mov     rcx, [player_angle]
    mov     eax, [cos_table + rcx * 8]
    mov     [camera_cos], eax
    mov     eax, [sin_table + rcx * 8]
    mov     [camera_sin], eax
endproc

; Work out the direction of a column's ray: straight ahead, plus its offset along the camera plane.
; in:   edi = column of the view
; out:  edi, esi = x and y, x1024
leaf column_direction
    changes_only rdi, rsi
    mov     edi, edi
    mov     edi, [plane_offsets + rdi * 4]
    mov     esi, [camera_cos]
    imul    esi, edi
    imul    edi, [camera_sin]
    sar     esi, RAY_SHIFT
    sar     edi, RAY_SHIFT
    neg     edi
    add     esi, [camera_sin]
    add     edi, [camera_cos]
endproc

; Work out how tall a wall is on the screen.
; in:   edi = distance x1024, at least 1
; out:  eax = pixels
leaf wall_height
    changes_only rax, rdx
    mov     eax, [view_height]
    shl     eax, RAY_SHIFT
    xor     edx, edx
    div     edi
endproc

; Convert a place in the world to camera space.
; in:   edi, esi = x and y, Q8
; out:  eax = depth, edx = offset to the right, both x1024
leaf camera_space
    sub     edi, [player_x]
    sub     esi, [player_y]
    mov     eax, [camera_cos]
    mov     ecx, [camera_sin]
    mov     edx, eax
    imul    eax, edi
    imul    edx, esi
    imul    esi, ecx
    imul    edi, ecx
    add     eax, esi
    sub     edx, edi
    sar     eax, CELL_SHIFT
    sar     edx, CELL_SHIFT
endproc

; Project a point of camera space onto the screen. The result is the first column whose ray passes
; to the right of the point.
; in:   edi = offset to the right, esi = depth, at least 1, both x1024
; out:  eax = column, which may lie outside the view, but must be within 2^23 of it
proc project_column
    movsxd  rdi, edi
    mov     ecx, [view_width]
    imul    rdi, rcx
    shl     rdi, RAY_SHIFT - 1
    imul    esi, PLANE
    call    fp_div
    imul    ecx, [view_width], 128          ; the middle of the view, Q8
    lea     eax, [rax + rcx + 128]
    sar     eax, 8
endproc

; Fill a rectangle, clipped to the view.
; in:   edi, esi = left and top; edx, ecx = width and height; r8d = palette index
leaf view_fill
    alias   right, rdx
    alias   bottom, r9
    alias   left, r10
    add     right.d, edi
    lea     bottom.d, [rsi + rcx]
    xor     left.d, left.d
    test    esi, esi
    cmovs   esi, left.d
    test    edi, edi
    cmovns  left.d, edi
    cmp     right.d, [view_width]
    cmovg   right.d, [view_width]
    cmp     bottom.d, [view_height]
    cmovg   bottom.d, [view_height]
    sub     right.d, left.d
    jle     .done
    mov     eax, r8d
.row:
    cmp     esi, bottom.d
    jge     .done
    mov     edi, esi
    imul    edi, [canvas_stride]
    add     rdi, [view_origin]
    lea     rdi, [rdi + left * PIXEL_BYTES]
    mov     ecx, right.d
    rep stosw
    inc     esi
    jmp     .row
.done:
endproc
