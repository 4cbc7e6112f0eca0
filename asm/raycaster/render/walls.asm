; Walls: one ray a column. Neighbouring columns often come out the same, so they are
; gathered into spans and drawn several at a time.
%include "raycaster/render/render.inc"

extern backdrop_restore, canvas_cell_height, canvas_stride, column_direction, floor_draw
extern ray_trace, surface_shade, textures, wall_height
extern view_detail, view_height, view_origin, view_width, z_buffer

; A strip is all that decides a column's pixels: shade | texture column << 8 | top << 32.
STRIP_TEXELS_SHIFT  equ 8
STRIP_TOP_SHIFT     equ 32

; The rows of each column that hold something other than the backdrop.
variable covered_top, MAX_COLUMNS * 4
variable covered_bottom, MAX_COLUMNS * 4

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

; Draw every column: its wall, and whatever sky and floor it needs. Fills z_buffer.
proc walls_draw, rbx, rbp, r12, r13, r14, r15, 16
    %define direction(side) dword [rsp + (side) * 4]
    %define span_start      dword [rsp + 8]
    alias column, rbx
    alias strip, rbp
    alias distance, r12
    alias span_strip, r13
    alias top, r14                          ; of the span, within the view
    alias bottom, r15
    xor     column.d, column.d
    xor     span_strip.d, span_strip.d      ; no strip is 0
    mov     span_start, column.d
.column:
    mov     edi, column.d
    call    column_direction
    mov     direction(SIDE_X), edi
    mov     direction(SIDE_Y), esi
    mov     edx, DOORS_AS_SEEN
    call    ray_trace
    mov     distance.d, eax
    mov     [z_buffer + column * 4], eax

    ; Take the reduction that suits the columns that the face spans.
    imul    strip.d, edx, TEXTURE_COLUMNS
    mov     eax, direction(rcx)
    cdq
    xor     eax, edx
    mul     dword [view_detail]
    div     distance.d
    mov     edx, TEXTURE_WIDTH
    cmp     eax, edx
    cmovb   edx, eax
    movzx   edx, byte [texels_for_pixels + rdx]
    imul    esi, edx
    shr     esi, 8
    add     edx, esi
    add     edx, strip.d
    imul    edx, TEXTURE_COLUMN
    or      strip.b, [textures + rdx + TEXTURE_TWIN]
    shl     strip.d, STRIP_TEXELS_SHIFT

    mov     edi, distance.d
    call    surface_shade
    or      strip.d, eax
    mov     edi, distance.d
    call    wall_height
    sub     eax, [view_height]
    neg     eax
    sar     eax, 1
    shl     rax, STRIP_TOP_SHIFT
    or      strip, rax
    cmp     strip, span_strip
    jne     .new_span

.sky:
    mov     esi, top.d
    xchg    esi, [covered_top + column * 4]
    cmp     esi, top.d
    jae     .floor
    mov     edi, column.d
    mov     edx, top.d
    call    backdrop_restore
.floor:
    mov     edx, bottom.d
    xchg    edx, [covered_bottom + column * 4]
    cmp     dword [canvas_cell_height], LOOK_SHADE
    jne     .carpet
    cmp     edx, bottom.d
    jbe     .next
    mov     edi, column.d
    mov     esi, bottom.d
    call    backdrop_restore
.next:
    inc     column.d
    cmp     column.d, [view_width]
    jb      .column
    mov     rdi, span_strip
    mov     esi, span_start
    mov     edx, column.d
    return  span_draw

.carpet:
    mov     edi, column.d
    mov     esi, bottom.d
    mov     edx, direction(SIDE_X)
    mov     ecx, direction(SIDE_Y)
    call    floor_draw
    jmp     .next

.new_span:
    mov     rdi, span_strip
    mov     esi, span_start
    mov     edx, column.d
    call    span_draw
    mov     span_strip, strip
    mov     span_start, column.d
    xor     top.d, top.d
    sar     strip, STRIP_TOP_SHIFT
    cmovns  top.d, strip.d
    mov     bottom.d, [view_height]
    sub     bottom.d, top.d
    jmp     .sky
endproc noreturn

; Copy the next texel to one, two or four pixels. The shade is in al.
%macro texel_to 2.nolist                    ; PIXELS, ADDRESS
    mov     ah, [texel]
    %if %1 == 1
        mov     [%2], ax
    %elif %1 == 2
        imul    r8d, eax, 0x0001_0001
        mov     [%2], r8d
    %else
        imul    r8d, eax, 0x0001_0001
        mov     [%2], r8d
        mov     [%2 + 4], r8d
    %endif
    add     edx, esi
    adc     texel, whole_step
%endmacro

; Stretch a column of texels down the view, in each column of a span.
; in:   rdi = strip, esi = first column, edx = the one after the last
leaf span_draw, rbx, rbp, r12, r13, r14, r15
    alias texel, rbx                        ; the fraction is in edx, and the step's in esi
    alias whole_step, r9
    alias stride, r10
    alias first_texel, r11
    alias first_fraction, rbp
    alias rows, r12
    alias columns, r13
    alias top_pixel, r14
    alias top, r15
    mov     columns.d, edx
    sub     columns.d, esi
    jz      .done
    mov     top, rdi
    sar     top, STRIP_TOP_SHIFT
    mov     ecx, [view_height]
    sub     ecx, top.d
    sub     ecx, top.d                      ; the wall's whole height
    jz      .done
    mov     rows.d, ecx
    mov     stride.d, [canvas_stride]
    lea     top_pixel.d, [rsi * PIXEL_BYTES]
    add     top_pixel, [view_origin]

    mov     eax, TEXTURE_HEIGHT
    cmp     ecx, eax
    cmovb   eax, ecx
    movzx   eax, byte [texels_for_pixels + rax]
    mov     first_texel.d, edi
    shr     first_texel.d, STRIP_TEXELS_SHIFT
    imul    first_texel.d, TEXTURE_COLUMN
    lea     first_texel, [textures + first_texel + rax]
    shl     rax, 32
    xor     edx, edx
    div     rcx
    mov     rsi, rax                        ; texels a pixel, Q32
    shr     rax, 1                          ; sample the middle of each pixel
    test    top.d, top.d
    jns     .place
    mov     rows.d, [view_height]
    imul    top, rsi
    sub     rax, top
    xor     top.d, top.d
.place:
    imul    top.d, stride.d
    add     top_pixel, top
    mov     first_fraction.d, eax
    shr     rax, 32
    add     first_texel, rax
    mov     whole_step, rsi
    shr     whole_step, 32
    movzx   eax, dil

.pass:
    mov     rdi, top_pixel
    mov     texel, first_texel
    mov     edx, first_fraction.d
    lea     ecx, [rows + 1]
    cmp     columns.d, 4
    jae     .four_wide
    cmp     columns.d, 2
    jae     .two_wide
    shr     ecx, 1
    jc      .ones
    sub     rdi, stride
    jmp     .odd_one
.ones:
    texel_to 1, rdi
.odd_one:
    texel_to 1, rdi + stride
    lea     rdi, [rdi + stride * 2]
    loop    .ones
.done:
    return

.two_wide:
    shr     ecx, 1
    jc      .twos
    sub     rdi, stride
    jmp     .odd_two
.twos:
    texel_to 2, rdi
.odd_two:
    texel_to 2, rdi + stride
    lea     rdi, [rdi + stride * 2]
    loop    .twos
    add     top_pixel, 2 * PIXEL_BYTES
    sub     columns.d, 2
    jnz     .pass
    return

.four_wide:
    shr     ecx, 1
    jc      .fours
    sub     rdi, stride
    jmp     .odd_four
.fours:
    texel_to 4, rdi
.odd_four:
    texel_to 4, rdi + stride
    lea     rdi, [rdi + stride * 2]
    loop    .fours
    add     top_pixel, 4 * PIXEL_BYTES
    sub     columns.d, 4
    jnz     .pass
endproc
