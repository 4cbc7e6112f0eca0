; Walls: one ray a column, and a strip of texture where it ends.
%include "raycaster/render/render.inc"

extern backdrop_restore, canvas_cell_height, canvas_stride, column_direction, floor_draw
extern ray_trace, surface_shade, textures, wall_height
extern view_focal, view_height, view_origin, view_width, z_buffer

; The rows of each column that hold something other than the backdrop.
variable covered_top, MAX_COLUMNS * 4
variable covered_bottom, MAX_COLUMNS * 4

; Draw every column: its wall, and whatever sky and floor it needs. Fills z_buffer.
proc walls_draw, rbx, rbp, r12, r13, r14, r15, 16
    %define direction(side) dword [rsp + (side) * 4]
    %define step_scale      qword [rsp + 8]
    alias column, rbx
    alias texels, rbp
    alias distance, r12
    alias top, r13
    alias bottom, r14
    alias stride, r15
    mov     stride.d, [canvas_stride]
    mov     rax, (1 << 64 - RAY_SHIFT - 16) - 1
    xor     edx, edx
    mov     ecx, [view_height]
    div     rcx
    mov     step_scale, rax                 ; of a wall's height a pixel at distance 1, Q48
    xor     column.d, column.d
.column:
    mov     edi, column.d
    call    column_direction
    mov     direction(SIDE_X), edi
    mov     direction(SIDE_Y), esi
    mov     edx, DOORS_AS_SEEN
    call    ray_trace
    mov     distance.d, eax
    mov     [z_buffer + column * 4], eax

    ; Take the reduction that has about a texel for each column that the face spans.
    imul    texels.d, edx, TEXTURE_BYTES / TEXTURE_COLUMN
    mov     eax, direction(rcx)
    cdq
    xor     eax, edx
    imul    eax, [view_focal]
    xor     edx, edx
    div     distance.d
    mov     edx, TEXTURE_WIDTH
    cmp     eax, edx
    cmovb   edx, eax
    movzx   edx, byte [texels_for_pixels + rdx]
    add     esi, 256
    imul    esi, edx
    shr     esi, 8
    add     texels.d, esi
    imul    texels.d, TEXTURE_COLUMN

    mov     edi, distance.d
    call    surface_shade
    mov     r8d, eax
    mov     edi, distance.d
    call    wall_height
    mov     bottom.d, [view_height]
    mov     top.d, bottom.d
    xor     edx, edx
    sub     top.d, eax
    cmovb   top.d, edx
    shr     top.d, 1
    sub     bottom.d, top.d

    mov     edx, TEXTURE_HEIGHT
    cmp     eax, edx
    cmovb   edx, eax
    movzx   edx, byte [texels_for_pixels + rdx]
    mov     rsi, step_scale
    imul    rsi, distance
    shr     rsi, 16
    imul    rsi, rdx                        ; texels a pixel, Q32
    mov     ecx, bottom.d
    sub     ecx, top.d
    jz      .backdrop
    lea     rdx, [rdx + rdx * 2]            ; twice the middle of that reduction
    shl     rdx, 32
    lea     eax, [rcx - 1]
    imul    rax, rsi
    sub     rdx, rax
    shr     rdx, 1
    mov     edi, top.d
    imul    edi, stride.d
    add     rdi, [view_origin]
    lea     rdi, [rdi + column * PIXEL_BYTES]
    mov     r9, texels
    call    strip_draw

.backdrop:
    mov     esi, [covered_top + column * 4]
    mov     [covered_top + column * 4], top.d
    cmp     esi, top.d
    jae     .below
    mov     edi, column.d
    mov     edx, top.d
    call    backdrop_restore
.below:
    mov     edx, [covered_bottom + column * 4]
    mov     [covered_bottom + column * 4], bottom.d
    cmp     dword [canvas_cell_height], LOOK_SHADE
    jne     .carpet
    cmp     edx, bottom.d
    jbe     .next
    mov     edi, column.d
    mov     esi, bottom.d
    call    backdrop_restore
    jmp     .next
.carpet:
    mov     edi, column.d
    mov     esi, bottom.d
    mov     edx, direction(SIDE_X)
    mov     ecx, direction(SIDE_Y)
    call    floor_draw
.next:
    inc     column.d
    cmp     column.d, [view_width]
    jb      .column
endproc

; Stretch a column of texels down the canvas.
; in:   rdi = the top pixel, ecx = pixels, at least 1; r8d = shade
;       r9 = offset of the column in textures; rdx = first texel in it, rsi = step, both Q32
leaf strip_draw, rbx
    alias texel, rbx                        ; the fraction stays in edx, the step's in esi
    alias whole_step, r9
    alias stride, r10
    alias three_strides, r11
    mov     eax, r8d
    mov     texel, rdx
    shr     texel, 32
    lea     texel, [textures + r9 + texel]
    mov     whole_step, rsi
    shr     whole_step, 32
    mov     stride.d, [canvas_stride]
    lea     three_strides, [stride + stride * 2]

%macro texel_to 1.nolist
    mov     ah, [texel]
    mov     [%1], ax
    add     edx, esi
    adc     texel, whole_step
%endmacro
    shr     ecx, 1
    jnc     .pairs
    texel_to rdi
    add     rdi, stride
.pairs:
    shr     ecx, 1
    jnc     .fours
    texel_to rdi
    texel_to rdi + stride
    lea     rdi, [rdi + stride * 2]
.fours:
    jrcxz   .done
.four:
    texel_to rdi
    texel_to rdi + stride
    texel_to rdi + stride * 2
    texel_to rdi + three_strides
    lea     rdi, [rdi + stride * 4]
    loop    .four
.done:
endproc

; The size of the reduction to use across so many pixels: the largest power of two
; that skips no more than one texel in five.
table texels_for_pixels, TEXTURE_WIDTH + 1
%assign pixels 0
%assign size 1
%rep TEXTURE_WIDTH + 1
    %if 5 * pixels >= 4 * 2 * size
        %assign size 2 * size
    %endif
    db      size
    %assign pixels pixels + 1
%endrep
endtable
