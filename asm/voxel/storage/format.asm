; Turning the world and the player into a file's bytes, and back.
%include "voxel/storage/storage.inc"

string foreign_text, "this is not a VOXEL world"
string later_text, "this world needs a later version of VOXEL"
string damaged_text, "this world is damaged"

variable blocks_read, WORLD_BLOCKS

; Write the world and the player in the file's format.
; in:   rdi = room for MAX_WORLD_BYTES
; out:  eax = bytes written
proc world_encode, rbx
    alias   file, rbx
    alias   block, r8
    mov     file, rdi
    mov     rax, WORLD_MAGIC
    mov     [file + WorldFile.magic], rax
    mov     dword [file + WorldFile.version], WORLD_VERSION
    add     rdi, WorldFile.eye
    mov     esi, game + Game.eye
    mov     ecx, KEPT_GAME_BYTES
    rep movsb

    xor     esi, esi
.run:
    movzx   block.d, byte [world + rsi]
    xor     ecx, ecx
.measure:
    inc     ecx
    inc     esi
    cmp     esi, WORLD_BLOCKS
    je      .write
    cmp     block.b, [world + rsi]
    je      .measure
.write:
    imul    eax, block.d, 1 << RUN_BLOCK_SHIFT
    cmp     ecx, LONGEST_SHORT_RUN
    ja      .long
    or      eax, ecx
    stosb
    jmp     .written
.long:
    stosb
    mov     eax, ecx
    stosw
.written:
    cmp     esi, WORLD_BLOCKS
    jb      .run

    sub     rdi, file
    lea     rsi, [file + WorldFile.eye]
    lea     edx, [rdi - WorldFile.eye]
    call    checksum
    mov     [file + WorldFile.checksum], eax
    mov     eax, edi
endproc

; Load a world and a player from a file's bytes. If anything is wrong with them, nothing changes.
; in:   rdi = its bytes, esi = their count
; out:  eax = 0, or a string that says what is wrong
proc world_decode, rbx, rbp
    alias   file, rbx
    alias   length, rbp
    mov     file, rdi
    mov     length.d, esi
    mov     eax, foreign_text
    cmp     length.d, WorldFile.version
    jb      .done
    mov     rcx, WORLD_MAGIC
    cmp     rcx, [file + WorldFile.magic]
    jne     .done
    cmp     length.d, WorldFile.checksum
    jb      .damaged
    mov     eax, later_text
    cmp     dword [file + WorldFile.version], WORLD_VERSION
    ja      .done
    jb      .damaged
    cmp     length.d, WorldFile_size
    jb      .damaged
    lea     rsi, [file + WorldFile.eye]
    lea     edx, [length - WorldFile.eye]
    call    checksum
    cmp     eax, [file + WorldFile.checksum]
    jne     .damaged

    lea     rsi, [file + WorldFile_size]
    lea     rdx, [file + length]
    call    read_runs
    jne     .damaged
    mov     rdi, file
    call    check_player
    jne     .damaged
    mov     rdi, file
    call    take_up
    jne     .damaged
    xor     eax, eax
    return
.damaged:
    mov     eax, damaged_text
.done:
endproc

; Expand the file's runs into blocks_read.
; in:   rsi = the first run, rdx = the end of the file
; out:  ZF set if every run is of a known block, and they exactly fill both the world and the file
leaf read_runs
    alias   left, r8
    mov     edi, blocks_read
    mov     left.d, WORLD_BLOCKS
.run:
    cmp     rsi, rdx
    je      .ended
    lodsb
    mov     ecx, eax
    and     ecx, LONGEST_SHORT_RUN
    jnz     .fill
    add     rsi, 2
    cmp     rsi, rdx
    ja      .done
    movzx   ecx, word [rsi - 2]
    cmp     ecx, LONGEST_SHORT_RUN + 1
    jb      .done
.fill:
    shr     al, RUN_BLOCK_SHIFT
    cmp     al, PLACEABLE_BLOCKS
    ja      .done
    sub     left.d, ecx
    jb      .done
    rep stosb
    jmp     .run
.ended:
    test    left.d, left.d
.done:
endproc

; Check the player's numbers in a file.
; in:   rdi = WorldFile *
; out:  ZF set if each is in its range
leaf check_player
    mov     eax, [rdi + WorldFile.eye + Vector.x]
    or      eax, [rdi + WorldFile.eye + Vector.y]
    or      eax, [rdi + WorldFile.eye + Vector.z]
    cmp     eax, WORLD_SIZE * BLOCK - 1
    ja      .done
    cmp     dword [rdi + WorldFile.yaw], 360 * DEGREE - 1
    ja      .done
    mov     eax, [rdi + WorldFile.pitch]
    add     eax, 90 * DEGREE
    cmp     eax, 180 * DEGREE
    ja      .done
    mov     al, [rdi + WorldFile.block]
    dec     al
    cmp     al, PLACEABLE_BLOCKS - 1
    ja      .done
    test    byte [rdi + WorldFile.flying], ~1
.done:
endproc

; Make blocks_read the world, and place the player as the file says. If the player would be inside a
; block, change nothing.
; in:   rdi = WorldFile *
; out:  ZF set if the world was replaced
proc take_up, KEPT_GAME_BYTES
    lea     rsi, [rdi + WorldFile.eye]
    mov     rdi, rsp
    mov     ecx, KEPT_GAME_BYTES
    rep movsb
    mov     rdi, rsp
    call    exchange
    call    body_blocked
    test    eax, eax
    jz      .fits
    mov     rdi, rsp
    call    exchange
    or      eax, 1
    return
.fits:
    mov     [game + Game.rise], eax
    mov     [game + Game.grounded], al
    call    world_replaced
    xor     eax, eax
endproc

; Swap the world with blocks_read, and the fields of `game` that a file keeps with a copy.
; in:   rdi = the copy
leaf exchange
    mov     ecx, WORLD_BLOCKS - 8
.blocks:
    mov     rax, [world + rcx]
    mov     rdx, [blocks_read + rcx]
    mov     [blocks_read + rcx], rax
    mov     [world + rcx], rdx
    sub     ecx, 8
    jns     .blocks
    mov     ecx, KEPT_GAME_BYTES - 1
.player:
    mov     al, [game + Game.eye + rcx]
    xchg    al, [rdi + rcx]
    mov     [game + Game.eye + rcx], al
    dec     ecx
    jns     .player
endproc
