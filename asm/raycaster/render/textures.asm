; Building the walls' textures: from formulas for shade blocks, and from art_walls.asm for the pixel
; look. render.inc describes their layout. On a wall, u runs across and v down, both 0..255.
%include "raycaster/render/render.inc"

; The sizes of the patterns, in u and v.
STONE_EDGE          equ 32
BRICK_LENGTH        equ 128
BRICK_COURSE        equ 64
MORTAR              equ 16
GRATE_PERIOD        equ 64
PLANK               equ 32
SEAM                equ 8
DOOR_FRAME          equ 24
LOCK_TOP            equ 112
LOCK_HEIGHT         equ 32
LOCK_ROW            equ LOCK_TOP * TEXTURE_HEIGHT / 256
LEAST_LOCKED        equ 4           ; texels: a smaller mipmap has no room for the lock band
RELIEF              equ 8
LEAST_LEANING       equ 4           ; texels: a smaller mipmap is a plain mean
FOOT                equ 48

; The largest mipmap's offset.
FULL_SIZE           equ TEXTURE_WIDTH * TEXTURE_COLUMN + TEXTURE_HEIGHT
MEANS_BYTES         equ TEXTURE_BYTES * 2

; One for each CELL_* up to the exit, stored column by column. A texel is the high byte of its
; palette index. Each texture is built when a level first needs it.
variable textures, (CELL_EXIT + 1) * TEXTURE_BYTES
variable textures_built, 4                  ; a bit for each

; For each CELL_*, the first column of its texture. A secret wall has its material's.
table cell_textures, CELL_TYPES * 2
%assign type 0
%rep CELL_TYPES
    dw      (type < CELL_SECRET ? type : type - CELL_SECRET + CELL_STONE) * TEXTURE_COLUMNS
    %assign type type + 1
%endrep
%undef type
endtable

; How to build one texture.
struc Recipe
    .picture:       resd 1                  ; in the pixel look
    .emblem:        resd 1                  ; a picture to lay over its middle, or 0
    .ramp:          resb 1                  ; the first lit colour of its material
    .lift:          resb 1                  ; tones by which the picture is lightened
endstruc

%macro recipe 3-4.nolist 0
    dd      %1, %2
    db      %3, %4
%endmacro

table recipes, CELL_EXIT * Recipe_size      ; from CELL_STONE on
    recipe  stone_picture, 0, STONE
    recipe  brick_picture, 0, BRICK
    recipe  metal_picture, 0, METAL
    recipe  wood_picture, 0, WOOD
    recipe  door_picture, 0, DOOR
    recipe  door_picture, lock_plate_picture, WOOD, 2   ; gold
    recipe  door_picture, lock_plate_picture, BRICK     ; red
    recipe  door_picture, lock_plate_picture, METAL, 1  ; blue
    recipe  metal_picture, exit_sign_picture, DOOR
endtable

; Find the tone of a wall's pattern at one point, for shade blocks.
; in:   edi = CELL_*, esi = u, edx = v, both 0..255
; out:  eax = TONE_JOINT, TONE_FACE or TONE_LOCK
leaf wall_pattern
    cmp     edi, CELL_BRICK
    jb      .stone
    je      .brick
    cmp     edi, CELL_WOOD
    jb      .metal
    je      .wood
    mov     ecx, DOOR_FRAME
    lea     eax, [rdx - LOCK_TOP]
    cmp     eax, LOCK_HEIGHT
    mov     eax, TONE_LOCK
    jb      .framed
    jmp     .framed_face
.stone:
    mov     ecx, STONE_EDGE
.framed_face:
    mov     eax, TONE_FACE
.framed:                                    ; adding its width wraps both edges into one range
    add     sil, cl
    add     dl, cl
    add     ecx, ecx
    cmp     sil, cl
    jb      .joint
    cmp     dl, cl
    jb      .joint
    return
.brick:
    test    edx, BRICK_COURSE - MORTAR
    jz      .joint
    and     edx, BRICK_COURSE
    add     esi, edx                        ; every other course starts half a brick along
    and     esi, BRICK_LENGTH - MORTAR
    jmp     .face_unless_zero
.metal:
    xor     esi, edx
    and     esi, GRATE_PERIOD / 2
    jmp     .face_unless_zero
.wood:
    and     esi, PLANK - SEAM
.face_unless_zero:
    mov     eax, TONE_FACE
    jnz     .done
.joint:
    mov     eax, TONE_JOINT
.done:
endproc

; The same, with some relief: a face is lighter just under a joint, and darker at the wall's foot.
; in:   edi = CELL_*, esi = u, edx = v
; out:  eax = tone
proc pattern_tone, rbx, rbp, r12
    alias   type, rbx
    alias   u, rbp
    alias   v, r12
    mov     type.d, edi
    mov     u.d, esi
    mov     v.d, edx
    call    wall_pattern
    cmp     eax, TONE_FACE
    jne     .done
    lea     ecx, [type - CELL_BRICK]
    cmp     ecx, CELL_METAL - CELL_BRICK    ; brick and metal have enough detail without it
    jbe     .done
    mov     edi, type.d
    mov     esi, u.d
    lea     edx, [v - RELIEF]
    movzx   edx, dl
    call    wall_pattern
    cmp     eax, TONE_JOINT
    mov     eax, TONE_FACE + 1
    je      .done
    mov     eax, TONE_FACE
    cmp     v.d, 256 - FOOT
    jb      .done
    dec     eax
.done:
endproc

; Build each texture that the map needs and that is not built yet, in the current look.
proc textures_provide, rbx
    alias   cell, rbx
    mov     cell.d, MAP_CELLS - 1
.cell:
    movzx   eax, byte [world_map + cell]
    movzx   edi, word [cell_textures + rax * 2]
    shr     edi, 7                          ; by TEXTURE_COLUMNS
    jz      .next
    bts     [textures_built], edi
    jc      .next
    call    texture_build
.next:
    dec     cell.d
    jns     .cell
endproc

; Build one texture from its recipe, with all of its mipmaps.
; in:   edi = CELL_*, up to the exit
proc texture_build, rbx, rbp, r12
    alias   type, rbx
    alias   texture, rbp
    alias   how, r12
    mov     type.d, edi
    imul    texture.d, type.d, TEXTURE_BYTES
    add     texture.d, textures
    imul    how.d, type.d, Recipe_size
    add     how.d, recipes - Recipe_size
    lea     edi, [texture + FULL_SIZE]
    movzx   edx, byte [how + Recipe.ramp]
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    jne     .picture
    mov     esi, type.d
    call    texture_from_pattern
    jmp     .emblem
.picture:
    mov     esi, [how + Recipe.picture]
    movzx   edx, word [how + Recipe.ramp]   ; and its lift
    call    texture_from_picture
.emblem:
    mov     esi, [how + Recipe.emblem]
    test    esi, esi
    jz      .reduce
    lea     edi, [texture + FULL_SIZE]
    movzx   edx, byte [how + Recipe.ramp]
    call    texture_from_picture
.reduce:
    mov     rdi, texture
    call    texture_reduce
    cmp     type.d, CELL_DOOR
    jb      .twins
    mov     rdi, texture
    call    texture_keep_lock
.twins:
    mov     rdi, texture
    tail_call texture_find_twins
endproc after_jump

; Fill a texture's largest mipmap from pattern_tone.
; in:   rdi = the first texel, esi = CELL_*, edx = the ramp's first colour
proc texture_from_pattern, rbx, rbp, r12, r13, r14
    alias   texel, rbx
    alias   type, rbp
    alias   u, r12
    alias   v, r13
    alias   ramp, r14
    mov     texel, rdi
    mov     type.d, esi
    mov     ramp.d, edx
    xor     u.d, u.d
    xor     v.d, v.d
.texel:
    mov     edi, type.d
    mov     esi, u.d
    mov     edx, v.d
    call    pattern_tone
    lea     eax, [rax + ramp + 1]
    mov     [texel], al
    inc     texel
    add     v.b, 256 / TEXTURE_HEIGHT
    jnz     .texel
    add     texel, TEXTURE_COLUMN - TEXTURE_HEIGHT
    add     u.b, 256 / TEXTURE_WIDTH
    jnz     .texel
endproc

; Copy a picture into the middle of a texture.
; in:   rdi = the first texel, rsi = Picture * of tones, with no dots
;       dl = the ramp's first colour, dh = tones to lighten it by
leaf texture_from_picture
    alias   picture, r8
    alias   row_start, r9
    alias   rows, r10
    mov     picture, rsi
    movzx   rows.d, byte [picture + Picture.height]
    movzx   eax, byte [picture + Picture.width]
    imul    eax, TEXTURE_COLUMN
    add     eax, rows.d
    shr     eax, 1
    lea     row_start, [rdi + (TEXTURE_WIDTH * TEXTURE_COLUMN + TEXTURE_HEIGHT) / 2]
    sub     row_start, rax
    add     rsi, Picture.rows
.row:
    inc     rsi
    mov     rdi, row_start
.run:
    lodsb
    movzx   ecx, al
    shr     ecx, RUN_LENGTH_SHIFT
    jz      .row_done
    and     eax, LEGEND_SIZE - 1
    mov     al, [picture + Picture.legend + rax]
    add     al, dh
    cmp     al, TONES
    jb      .colour
    mov     al, TONES - 1
.colour:
    lea     eax, [rax + rdx + 1]
.texel:
    mov     [rdi], al
    add     rdi, TEXTURE_COLUMN
    loop    .texel
    jmp     .run
.row_done:
    inc     row_start
    dec     rows.d
    jnz     .row
endproc

; Fill in every smaller mipmap. The tones of a ramp are in order, so the mean of two is a tone too.
; The means are kept on the stack in Q8, so that rounding errors do not build up.
; in:   rdi = texture
leaf texture_reduce, MEANS_BYTES
    alias   texel, rcx
    mov     texel.d, TEXTURE_BYTES - 1
.texel:
    movzx   eax, byte [rdi + texel]
    shl     eax, 8
    mov     edx, texel.d
    and     edx, TEXTURE_COLUMN - 1
    jz      .store                          ; no mipmap has row 0
    cmp     edx, TEXTURE_HEIGHT
    jae     .across
    add     edx, texel.d                    ; the same column, at twice the row
    lea     esi, [rdx + 1]
    mov     r9d, 1                          ; from texel to texel along this axis
    jmp     .mean
.across:
    cmp     texel.d, TEXTURE_WIDTH * TEXTURE_COLUMN
    jae     .store
    sub     edx, texel.d
    neg     edx
    add     edx, texel.d                    ; the same row, in twice the column
    lea     esi, [rdx + TEXTURE_COLUMN]
    mov     r9d, TEXTURE_COLUMN
.mean:
    movzx   eax, word [rsp + rdx * 2]
    movzx   r8d, word [rsp + rsi * 2]
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    jne     .evenly
    imul    r10d, r9d, TEXTURE_WIDTH - LEAST_LEANING
    test    texel.d, r10d
    jz      .evenly
    ; Weigh one texel 3 to 1, or a pattern would fade to grey.
    test    texel.d, r9d
    cmovnz  edx, esi
    add     r8w, [rsp + rdx * 2]
    add     ax, [rsp + rdx * 2]
    add     eax, r8d
    shr     eax, 2
    jmp     .store
.evenly:
    add     eax, r8d
    shr     eax, 1
.store:
    mov     [rsp + texel * 2], ax
    add     eax, 127
    mov     [rdi + texel], ah
    dec     texel.d
    cmp     texel.d, TEXTURE_COLUMN
    ja      .texel
endproc

; In shade blocks, a door's lock band has a colour of its own, which a mean would lose. In each
; mipmap where the band is under two texels tall, give it the whole texel just above the middle.
; in:   rdi = the door's texture
leaf texture_keep_lock
    alias   half, rdx                         ; half of a mipmap's height
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    jne     .done
    mov     ecx, TEXTURE_COLUMNS - 1
.column:
    add     rdi, TEXTURE_COLUMN
    mov     al, [rdi + TEXTURE_HEIGHT + LOCK_ROW]
    mov     ah, [rdi + TEXTURE_HEIGHT + LOCK_ROW - 1]       ; the face beside it
    mov     half.d, 256 / LOCK_HEIGHT / 2
.reduction:
    lea     esi, [half * 3]
    mov     [rdi + rsi - 1], ax
    shr     half.d, 1
    cmp     half.d, LEAST_LOCKED / 2
    jae     .reduction
    loop    .column
.done:
endproc

; In each column's spare byte, note the first of the run of equal columns that it is in. walls.asm
; uses that one for all of them, which makes its spans wider.
; in:   rdi = texture
leaf texture_find_twins
    alias   column, r8
    alias   texels, r9
    lea     texels, [rdi + TEXTURE_COLUMN]
    mov     column.d, 1
.differs:
    mov     eax, column.d
.same:
    mov     [texels + TEXTURE_TWIN], al
    inc     column.d
    cmp     column.d, TEXTURE_COLUMNS
    je      .done
    lea     rsi, [texels + 1]
    add     texels, TEXTURE_COLUMN
    lea     rdi, [texels + 1]
    mov     ecx, TEXTURE_COLUMN - 1
    repe cmpsb
    je      .same
    jmp     .differs
.done:
endproc
