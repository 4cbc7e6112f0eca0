; What the blocks around a face do to its light. They darken its corners (ambient occlusion), and
; lamps make it glow. Lamplight spreads from cell to cell through air and glass, and is one step
; fainter in each.
%include "voxel/render/render.inc"

SHUT_CORNER         equ 3                   ; the darkness of a corner between two blocks

variable glow, WORLD_BLOCKS                 ; the lamplight in each cell, up to LAMP_GLOW
variable glowing_cells, WORLD_BLOCKS * 2    ; a queue of indices, the brightest first
variable glowing_count, 4

; To each of a cell's neighbours: x, y and z.
table neighbour_steps
    db      -1, 0, 0, 1, 0, 0, 0, -1, 0, 0, 1, 0, 0, 0, -1, 0, 0, 1
endtable

; Fill `glow`, by a breadth-first search from every lamp.
proc glow_refresh, rbx
    alias   taken, rbx
    mov     ecx, [glowing_count]
    jrcxz   .dark
.put_out:
    movzx   eax, word [glowing_cells + rcx * 2 - 2]
    mov     byte [glow + rax], 0
    loop    .put_out
.dark:
    xor     edx, edx
    mov     edi, world
    mov     ecx, WORLD_BLOCKS
.find_lamp:
    mov     al, BLOCK_LAMP
    repne scasb
    jne     .found_all
    lea     eax, [rdi - 1]
    sub     eax, world
    mov     byte [glow + rax], LAMP_GLOW
    mov     [glowing_cells + rdx * 2], ax
    inc     edx
    test    ecx, ecx
    jnz     .find_lamp
.found_all:
    mov     [glowing_count], edx

    xor     taken.d, taken.d
    jmp     .more
.cell:
    movzx   edi, word [glowing_cells + taken * 2]
    call    glow_spread
    inc     taken.d
.more:
    cmp     taken.d, [glowing_count]
    jb      .cell
endproc

; Light and queue each neighbour of a cell that is still dark and lets light in.
; in:   edi = the cell's index
proc glow_spread
    alias   cell, r8
    alias   fainter, r9
    alias   step, r10
    mov     cell.d, edi
    movzx   fainter.d, byte [glow + cell]
    dec     fainter.d
    jz      .done
    mov     step.d, neighbour_steps
.neighbour:
    mov     edi, cell.d
    and     edi, WORLD_SIZE - 1
    mov     esi, cell.d
    shr     esi, 2 * WORLD_BITS
    mov     edx, cell.d
    shr     edx, WORLD_BITS
    and     edx, WORLD_SIZE - 1
    add     dil, [step + AXIS_X]            ; one step below 0 is 255, which is outside too
    add     sil, [step + AXIS_Y]
    add     dl, [step + AXIS_Z]
    call    block_index
    test    eax, eax
    js      .next
    cmp     byte [glow + rax], 0
    jne     .next
    cmp     byte [world + rax], BLOCK_AIR
    je      .light
    cmp     byte [world + rax], BLOCK_GLASS
    jne     .next
.light:
    mov     [glow + rax], fainter.b
    mov     ecx, [glowing_count]
    mov     [glowing_cells + rcx * 2], ax
    inc     dword [glowing_count]
.next:
    add     step.d, AXES
    cmp     step.d, neighbour_steps + neighbour_steps.bytes
    jb      .neighbour
.done:
endproc

; Check whether a cell blocks light.
; in:   edi, esi, edx = x, y, z
; out:  eax = 1 if that cell holds any block but glass, else 0
proc stops_light
    changes_only rax
    call    get_block
    cmp     eax, BLOCK_GLASS
    je      .no
    test    eax, eax
    setnz   al
    return
.no:
    xor     eax, eax
endproc

; Fill Surface.corners and Surface.glows. Four cells meet at each corner, in the layer in front of
; the face. Each of them that stops light darkens the corner by one, and the corner has the glow of
; the brightest. If the two cells beside the front one both stop light, the diagonal one is hidden.
; in:   rdi = Surface *, rsi = Vector * of the cell in front, which is changed and then restored
proc corners_light, rbx, rbp, r12, r13, r14
    alias   surface, rbx
    alias   corner, rbp
    alias   step_across, r12
    alias   step_along, r13
    alias   darkness, r14
    alias   cell, r8
    alias   across, r9
    alias   along, r10
    alias   brightest, r11
    mov     surface, rdi
    mov     cell, rsi
    movzx   eax, byte [surface + Surface.across]
    lea     across, [cell + rax * 4]
    movzx   eax, byte [surface + Surface.along]
    lea     along, [cell + rax * 4]
    mov     corner.d, 3
.corner:
    mov     step_across.d, corner.d         ; -1 or +1, by each of the corner's two bits
    and     step_across.d, 1
    lea     step_across.d, [step_across * 2 - 1]
    mov     step_along.d, corner.d
    and     step_along.d, 2
    dec     step_along.d

    xor     brightest.d, brightest.d
    call    sample_cell
    add     [across], step_across.d
    call    sample_cell
    mov     darkness.d, eax
    sub     [across], step_across.d
    add     [along], step_along.d
    call    sample_cell
    add     darkness.d, eax
    cmp     darkness.d, 2
    jb      .open
    mov     darkness.d, SHUT_CORNER
    jmp     .store
.open:
    add     [across], step_across.d
    call    sample_cell
    add     darkness.d, eax
    sub     [across], step_across.d
.store:
    sub     [along], step_along.d
    mov     [surface + Surface.corners + corner], darkness.b
    mov     [surface + Surface.glows + corner], brightest.b
    dec     corner.d
    jns     .corner
endproc

; Look at one cell for corners_light.
; in:   r8 = Vector * of the cell, r11b = the brightest glow so far
; out:  eax = 1 if the cell stops light, else 0; r11b = the brightest glow, with this cell's
proc sample_cell
    changes_only rax, rdx, rsi, rdi, r11
    mov     edi, [r8 + Vector.x]
    mov     esi, [r8 + Vector.y]
    mov     edx, [r8 + Vector.z]
    call    block_index
    test    eax, eax
    js      .sampled
    cmp     r11b, [glow + rax]
    jae     .sampled
    mov     r11b, [glow + rax]
.sampled:
    tail_call stops_light
endproc after_jump
