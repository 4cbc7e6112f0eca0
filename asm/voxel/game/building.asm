; Aiming at a block, and choosing, placing and removing blocks.
%include "voxel/voxel.inc"

struc Aim
    .heading:       resb Heading_size
    .position:      resb Vector_size
endstruc

; Find the block under the reticle, which is the cross in the middle of the view.
; in:   rdi = Face *, to fill if there is a block
; out:  eax = the block, or BLOCK_AIR
proc aim, rbx, rbp, Aim_size
    alias   face, rbx
    mov     face, rdi
    call    boxes_refresh
    lea     rdi, [rsp + Aim.position]
    call    eye_position
    lea     rdi, [rsp + Aim.heading]
    call    heading_get
    lea     rsi, [rsp + Aim.heading + Heading.forward]
    sar     dword [rsi + Vector.x], HEADING_BITS - RAY_BITS
    sar     dword [rsi + Vector.y], HEADING_BITS - RAY_BITS
    sar     dword [rsi + Vector.z], HEADING_BITS - RAY_BITS
    lea     rdi, [rsp + Aim.position]
    call    ray_cast
    mov     ebp, eax
    test    eax, eax
    jz      .done
    mov     edi, edx
    mov     rsi, face
    call    face_locate
.done:
    mov     eax, ebp
endproc

; Put the chosen block on the face aimed at, unless the player is in the way.
proc place_block, rbx, rbp, Face_size
    alias   index, rbx
    alias   before, rbp
    mov     rdi, rsp
    call    aim
    test    eax, eax
    jz      .done
    mov     eax, [rsp + Face.axis]
    mov     ecx, [rsp + Face.side]
    add     [rsp + Face.cell + rax * 4], ecx
    mov     edi, [rsp + Face.cell + Vector.x]
    mov     esi, [rsp + Face.cell + Vector.y]
    mov     edx, [rsp + Face.cell + Vector.z]
    call    block_index                     ; the ray came through it, so it is in the world
    mov     index, rax

    mov     before.b, [world + index]
    mov     byte [world + index], BLOCK_STONE
    call    body_blocked
    mov     [world + index], before.b
    test    eax, eax
    jnz     .done
    mov     rdi, rsp
    movzx   ecx, byte [game + Game.block]
    call    edit_block
.done:
endproc

; Take away the block aimed at.
proc remove_block, Face_size
    mov     rdi, rsp
    call    aim
    test    eax, eax
    jz      .done
    mov     rdi, rsp
    mov     ecx, BLOCK_AIR
    call    edit_block
.done:
endproc

; Change a block, as a step that can be undone.
; in:   rdi = Vector * of a cell, ecx = BLOCK_*
proc edit_block, rbx, rbp
    alias   cell, rbx
    alias   block, rbp
    mov     cell, rdi
    mov     block.d, ecx
    call    history_begin
    mov     edi, [cell + Vector.x]
    mov     esi, [cell + Vector.y]
    mov     edx, [cell + Vector.z]
    mov     ecx, block.d
    call    set_block
    call    history_commit
    mov     byte [game + Game.built], 1
    tail_call note_changes
endproc after_jump

; Choose the kind of block that is aimed at, for placing.
proc choose_aimed_block, Face_size
    mov     rdi, rsp
    call    aim
    test    eax, eax
    jz      .done
    mov     [game + Game.block], al
.done:
endproc

; Choose the next kind of block, or the first after the last.
leaf choose_next_block
    inc     byte [game + Game.block]
    cmp     byte [game + Game.block], PLACEABLE_BLOCKS
    jbe     .done
    mov     byte [game + Game.block], 1
.done:
endproc

; Choose the kind of block before, or the last before the first.
leaf choose_previous_block
    dec     byte [game + Game.block]
    jnz     .done
    mov     byte [game + Game.block], PLACEABLE_BLOCKS
.done:
endproc

; Get the position of the player's eyes, in the units that a ray starts from (RAY_BITS).
; in:   rdi = Vector * to fill
leaf eye_position
    mov     ecx, AXES - 1
.axis:
    mov     eax, [game + Game.eye + rcx * 4]
    shr     eax, POSITION_BITS - RAY_BITS
    mov     [rdi + rcx * 4], eax
    dec     ecx
    jns     .axis
endproc
