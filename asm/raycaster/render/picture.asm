; Drawing pixel art at any size: the sprites, the gun and the figures on the title screen. A "texel"
; is one dot of a picture, and a "run" is a stretch of texels of one colour.
%include "raycaster/render/render.inc"

; Draw a picture in the columns where no wall is nearer, clipped to the view.
; in:   rdi = Picture *, rsi = Placement *
; out:  eax = 1 if any of it shows, else 0
proc picture_draw, rbx, rbp, r12, r13, r14, r15, 8
    %define shows dword [rsp]
    alias   picture, rbx
    alias   placement, rbp
    alias   column, r12
    alias   right, r13
    alias   top, r14
    alias   bottom, r15
    mov     picture, rdi
    mov     placement, rsi
    mov     shows, 0
    mov     eax, [picture + Picture.smaller]
    test    eax, eax
    jz      .clip
    movzx   ecx, byte [rax + Picture.width]
    lea     ecx, [rcx + rcx * 2]
    shr     ecx, 1
    cmp     [placement + Placement.width], ecx
    cmovl   picture, rax
.clip:
    xor     eax, eax
    mov     column.d, [placement + Placement.left]
    mov     right.d, [placement + Placement.width]
    add     right.d, column.d
    test    column.d, column.d
    cmovs   column.d, eax
    cmp     right.d, [view_width]
    cmovg   right.d, [view_width]
    mov     top.d, [placement + Placement.top]
    mov     bottom.d, [placement + Placement.height]
    add     bottom.d, top.d
    test    top.d, top.d
    cmovs   top.d, eax
    cmp     bottom.d, [view_height]
    cmovg   bottom.d, [view_height]
    cmp     top.d, bottom.d
    jge     .done
    cmp     [placement + Placement.depth], eax
    jne     .find_strip
    mov     edx, column.d                   ; depth 0: no wall hides it, so it is one strip
    mov     column.d, right.d
    jmp     .strip

.find_strip:
    mov     eax, [placement + Placement.depth]
    dec     column.d
.hidden:
    inc     column.d
    cmp     column.d, right.d
    jge     .done
    cmp     [z_buffer + column * 4], eax
    jb      .hidden
    mov     edx, column.d
.seen:
    inc     column.d
    cmp     column.d, right.d
    jge     .strip
    cmp     [z_buffer + column * 4], eax
    jae     .seen
.strip:
    mov     rdi, picture
    mov     rsi, placement
    mov     ecx, column.d
    mov     r8d, top.d
    mov     r9d, bottom.d
    call    picture_strip
    mov     shows, 1
    jmp     .find_strip
.done:
    mov     eax, shows
endproc

; The locals of picture_strip.
struc Strip
    .colours:       resd LEGEND_SIZE        ; the palette index for each entry of the legend
    .edges:         resd MAX_PICTURE_WIDTH + 1  ; the column at which each texel begins
endstruc

; Decode the run in al. It gives edx = its texels, ecx = its pixels, and eax = its entry in the
; legend, with ZF set if that is transparent. `edge` moves on to the run's end.
%macro measure_run 0.nolist
    movzx   edx, al
    shr     edx, RUN_LENGTH_SHIFT
    mov     ecx, [edge + rdx * 4]
    sub     ecx, [edge]
    lea     edge, [edge + rdx * 4]
    and     eax, LEGEND_SIZE - 1
%endmacro

; Draw the part of a picture that lies in a rectangle of the view.
; in:   rdi = Picture *, rsi = Placement *
;       edx = first column, ecx = the one after the last; r8d, r9d = the same for rows
leaf picture_strip, rbx, rbp, r12, r13, Strip_size
    alias   picture, rbx
    alias   placement, rbp
    alias   row, r8
    alias   bottom, r9
    alias   left, r10
    alias   right, r11
    mov     picture, rdi
    mov     placement, rsi
    mov     left.d, edx
    mov     right.d, ecx

    mov     ecx, LEGEND_SIZE - 1
.colour:
    movzx   eax, byte [picture + Picture.legend + rcx]
    cmp     eax, FIRST_UNLIT
    jae     .unlit
    movzx   eax, word [lit_indices + rax * 2]
    add     ax, [placement + Placement.shade]
    jmp     .keep_colour
.unlit:
    add     ax, [placement + Placement.tint]
.keep_colour:
    mov     [rsp + Strip.colours + rcx * 4], eax
    loop    .colour

    movzx   ecx, byte [picture + Picture.width]
    mov     eax, [placement + Placement.width]
    shl     eax, 16
    xor     edx, edx
    div     ecx                             ; columns a texel, Q16
    mov     edx, [placement + Placement.left]
    shl     edx, 16
    add     edx, 1 << 15
    xor     esi, esi
.edge:
    mov     edi, edx
    sar     edi, 16
    cmp     edi, left.d
    cmovl   edi, left.d
    cmp     edi, right.d
    cmovg   edi, right.d
    mov     [rsp + Strip.edges + rsi * 4], edi
    add     edx, eax
    inc     esi
    cmp     esi, ecx
    jbe     .edge

    alias   art_row, r11
    alias   runs, r12                         ; where that row begins
    alias   edge, r13
    lea     runs, [picture + Picture.rows]
    xor     art_row.d, art_row.d
.row:
    mov     eax, row.d                      ; the texel under the middle of the pixel
    sub     eax, [placement + Placement.top]
    lea     eax, [rax * 2 + 1]
    movzx   ecx, byte [picture + Picture.height]
    mul     ecx
    div     dword [placement + Placement.height]
    shr     eax, 1
    sub     eax, art_row.d
    jz      .begin
    add     art_row.d, eax
.skip_row:
    movzx   ecx, byte [runs]
    add     runs, rcx
    dec     eax
    jnz     .skip_row
.begin:
    mov     edi, row.d
    imul    edi, [canvas_stride]
    add     rdi, [view_origin]
    lea     rdi, [rdi + left * PIXEL_BYTES]
    lea     rsi, [runs + 1]
    lea     edge, [rsp + Strip.edges]
    jmp     .run
.paint:
    mov     eax, [rsp + Strip.colours + rax * 4]
    rep stosw
.run:
    lodsb
    measure_run
    jnz     .paint
    lea     rdi, [rdi + rcx * PIXEL_BYTES]
    test    edx, edx
    jnz     .run
    cmp     [picture + Picture.mirrored], dl
    jne     .mirror
.next_row:
    inc     row.d
    cmp     row.d, bottom.d
    jb      .row
    return

.paint_backward:
    mov     eax, [rsp + Strip.colours + rax * 4]
    rep stosw
    jmp     .backward
.mirror:
    dec     rsi                             ; back to the 0 that ends the row
.backward:
    dec     rsi
    cmp     rsi, runs
    je      .next_row
    mov     al, [rsi]
    measure_run
    jnz     .paint_backward
    lea     rdi, [rdi + rcx * PIXEL_BYTES]
    jmp     .backward
endproc after_jump
