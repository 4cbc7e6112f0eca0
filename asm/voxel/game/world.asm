; The world's blocks, and reading and writing them by their coordinates.
%include "voxel/voxel.inc"

variable world, WORLD_BLOCKS
; A bit for each y that changed; boxes_refresh clears them.
variable stale_layers, 4

; Find where a block is stored.
; in:   edi, esi, edx = x, y, z
; out:  rax = the block's index in `world`, or -1 outside it
leaf block_index
    changes_only rax
    mov     eax, edi
    or      eax, esi
    or      eax, edx
    cmp     eax, WORLD_SIZE
    jae     .outside
    imul    eax, esi, WORLD_SIZE
    add     eax, edx
    shl     eax, WORLD_BITS
    add     eax, edi
    return
.outside:
    or      rax, -1
endproc

; Read a block.
; in:   edi, esi, edx = x, y, z
; out:  eax = BLOCK_*, air outside the world
proc get_block
    changes_only rax
    call    block_index
    inc     eax
    jz      .done
    dec     eax
    movzx   eax, byte [world + rax]
.done:
endproc

; Change a block, and mark its layer as stale. Outside the world, this does nothing.
; in:   edi, esi, edx = x, y, z, cl = BLOCK_*
proc set_block
    changes_only rax
    call    block_index
    test    eax, eax
    js      .done
    mov     [world + rax], cl
    mov     eax, [stale_layers]
    bts     eax, esi
    mov     [stale_layers], eax
    inc     dword [game + Game.revision]
.done:
endproc

; Make the flat world: dirt below, air above.
leaf init_world
    mov     edi, world
    mov     ecx, WORLD_BLOCKS / 2 / 8
    mov     rax, BLOCK_DIRT * 0x01010101_01010101
    rep stosq
    mov     ecx, WORLD_BLOCKS / 2 / 8
    xor     eax, eax
    rep stosq
    tail_call world_replaced
endproc after_jump

; Note that any of the blocks may have changed.
leaf world_replaced
    mov     dword [stale_layers], -1
    inc     dword [game + Game.revision]
endproc
