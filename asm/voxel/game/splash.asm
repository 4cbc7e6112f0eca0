; The splash, which is the first screen. It is a view of a real world: a landscape, with the title
; built of blocks above it.
%include "voxel/voxel.inc"

TITLE_WIDTH         equ 26
TITLE_HEIGHT        equ 5
TITLE_LEFT          equ (WORLD_SIZE - TITLE_WIDTH) / 2
TITLE_TOP           equ 26
TITLE_Z             equ 14

table title_blocks, TITLE_WIDTH * TITLE_HEIGHT
    db      "#   #  ##  #   # #### #   "
    db      "#   # #  #  # #  #    #   "
    db      "#   # #  #   #   ###  #   "
    db      " # #  #  #  # #  #    #   "
    db      "  #    ##  #   # #### ####"
endtable

; Build that world, and put the eyes in front of it.
; in:   edi = the landscape's seed
proc splash_build
    alias   letter, r8
    call    landscape_generate
    mov     dword [game + Game.eye + Vector.x], 16 * BLOCK
    mov     dword [game + Game.eye + Vector.y], 22 * BLOCK - BLOCK / 2
    mov     dword [game + Game.eye + Vector.z], 32 * BLOCK - BLOCK / 2
    mov     dword [game + Game.yaw], 0
    mov     dword [game + Game.pitch], -11 * DEGREE

    mov     letter.d, title_blocks
    mov     edx, TITLE_Z
    mov     esi, TITLE_TOP
.row:
    mov     edi, TITLE_LEFT
.block:
    cmp     byte [letter], ' '
    je      .next
    mov     ecx, BLOCK_DIRT
    call    set_block
.next:
    inc     letter
    inc     edi
    cmp     edi, TITLE_LEFT + TITLE_WIDTH
    jb      .block
    dec     esi
    cmp     esi, TITLE_TOP - TITLE_HEIGHT
    ja      .row
endproc
