; The outline of the block that is aimed at, and the reticle in the middle of the view.
;
; While view.asm draws, it "marks" each pixel of that block, by putting its face's axis + 1 in the
; pixel's high byte. The outline is where the marks of neighbouring pixels differ.
%include "voxel/render/render.inc"

BRIGHT              equ 160                 ; on more green than this, the reticle is dark
RETICLE_BITS        equ 6                   ; its arms grow a pixel for each 64 of the shorter side

; Fill aimed_cell, which tells view.asm the cell whose pixels to mark.
; in:   edi = 1 for the block aimed at, 0 for none
proc outline_choose, Face_size
    alias   octant, r8
    mov     esi, edi
    mov     edi, aimed_cell
    mov     ecx, OCTANTS
    xor     eax, eax
    rep stosd
    test    esi, esi
    jz      .done
    mov     rdi, rsp
    call    aim
    test    eax, eax
    jz      .done

%macro add_coordinate 1.nolist              ; axis
    imul    eax, MIRROR_SIZE
    bt      octant.d, %1
    sbb     ecx, ecx
    and     ecx, WORLD_SIZE - 1
    xor     ecx, [rsp + Face.cell + %1 * 4]
    add     eax, ecx
%endmacro
    mov     octant.d, OCTANTS - 1
.octant:
    mov     eax, octant.d
    add_coordinate AXIS_Y
    add_coordinate AXIS_Z
    add_coordinate AXIS_X
    mov     [aimed_cell + octant * 4], eax
    dec     octant.d
    jns     .octant
.done:
endproc

; Paint gold each marked pixel that is beside one with a lower mark. Then clear the marks.
leaf outline_draw
    alias   row, r8
    alias   stride, r9
    alias   last_column, r10
    alias   marks, rdi                      ; the high bytes of this row,
    alias   above, rsi                      ; and of its neighbours, or its own at an edge
    alias   below, rdx
    mov     row.d, [marked_rows]
    test    row.d, row.d
    js      .done
    mov     stride.d, [canvas_stride]
    mov     last_column.d, [canvas_width]
    dec     last_column.d
    mov     marks.d, row.d
    imul    marks.d, stride.d
    add     marks, canvas + 1
    mov     r11, marks
.row:
    mov     above, marks
    sub     above, stride
    test    row.d, row.d
    cmovz   above, marks
    inc     row.d
    lea     below, [marks + stride]
    cmp     row.d, [canvas_height]
    cmove   below, marks
    mov     ecx, last_column.d
.pixel:
    mov     al, [marks + rcx * 2]
    test    al, al
    jz      .next
    cmp     al, [above + rcx * 2]
    ja      .edge
    cmp     al, [below + rcx * 2]
    ja      .edge
    jrcxz   .right
    cmp     al, [marks + rcx * 2 - 2]
    ja      .edge
.right:
    cmp     ecx, last_column.d
    je      .next
    cmp     al, [marks + rcx * 2 + 2]
    jbe     .next
.edge:
    mov     byte [marks + rcx * 2 - 1], COLOUR_GOLD
.next:
    dec     ecx
    jns     .pixel
    add     marks, stride
    cmp     row.d, [marked_rows + 4]
    jbe     .row

    mov     rax, 0x00FF00FF_00FF00FF
.wipe:
    and     [r11 - 1], rax
    add     r11, 8
    cmp     r11, marks
    jb      .wipe
.done:
endproc

; Draw a cross in the middle of the view, in white or dark to suit each pixel that it covers.
proc reticle_draw
    alias   middle, r8
    alias   arm, r9
    alias   stride, r10
    mov     stride.d, [canvas_stride]
    mov     arm.d, [canvas_height]
    mov     middle.d, arm.d
    shr     middle.d, 1
    imul    middle.d, stride.d
    mov     eax, [canvas_width]
    cmp     eax, arm.d
    cmovb   arm.d, eax
    and     eax, -2
    lea     middle, [canvas + middle + rax]
    shr     arm.d, RETICLE_BITS
    inc     arm.d

    mov     rdi, middle
    call    pixel_contrast
.arms:
    lea     rdi, [middle + arm * 2]
    call    pixel_contrast
    mov     rsi, arm
    neg     rsi
    lea     rdi, [middle + rsi * 2]
    call    pixel_contrast
    imul    rsi, stride
    lea     rdi, [middle + rsi]
    call    pixel_contrast
    neg     rsi
    lea     rdi, [middle + rsi]
    call    pixel_contrast
    dec     arm.d
    jnz     .arms
endproc

; Make a pixel white, or dark if it was light.
; in:   rdi = its address in the canvas
leaf pixel_contrast
    changes_only rax
    movzx   eax, byte [rdi]
    cmp     byte [palette + rax * 4 + 1], BRIGHT
    mov     byte [rdi], COLOUR_WHITE
    jbe     .done
    mov     byte [rdi], COLOUR_DARK
.done:
endproc
