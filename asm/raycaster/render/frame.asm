; The renderer's entry points. Each frame compares the world with a copy from the last frame, and
; draws only what a change has made stale.
%include "raycaster/render/render.inc"

SCREEN_NONE         equ 0
SCREEN_START        equ 1
SCREEN_GAME_OVER    equ 2
SCREEN_VICTORY      equ 3
SCREEN_PLAY         equ 4
SCREEN_PAUSED       equ 8           ; these two are added to SCREEN_PLAY
SCREEN_NO_MINIMAP   equ 16

; What a change makes out of date.
STALE_SCENE         equ 1
STALE_TILES         equ 2           ; the cache of light in lights.asm
STALE_BACKDROP      equ 4
STALE_TERRAIN       equ 8           ; the minimap's copy of the map
STALE_LEVEL         equ 16          ; the minimap's extent, and the textures that are needed
STALE_ALL           equ 31

FLASH_PLACE         equ Light.radius_squared    ; the bytes of the first light's x and y

; Some memory to compare with its copy in last_seen, and what a change there makes stale.
struc Watch
    .address:       resd 1
    .quadwords:     resw 1
    .stale:         resb 1
endstruc

%assign watched_bytes 0
%macro watch 3.nolist                       ; VARIABLE, BYTES, STALE_*
    dd      %1
    dw      (%2) / 8
    db      %3
    %assign watched_bytes watched_bytes + (%2)
%endmacro

; All that the picture depends on.
table watches
    watch   player_x, 8, STALE_SCENE
    watch   player_y, 8, STALE_SCENE
    watch   player_angle, 8, STALE_SCENE
    watch   sprite_count, 8, STALE_SCENE
    watch   sprites, MAX_SPRITES * Sprite_size, STALE_SCENE
    watch   missiles, MAX_MISSILES * Missile_size, STALE_SCENE
    watch   door_slide, MAP_CELLS, STALE_SCENE
    watch   door_state, MAP_CELLS, STALE_TERRAIN
    watch   world_map, MAP_CELLS, STALE_ALL
    watch   light_count, 8, STALE_SCENE | STALE_TILES
    watch   lights + FLASH_PLACE, MAX_LIGHTS * Light_size - FLASH_PLACE, STALE_SCENE | STALE_TILES
    watch   flash_place, FLASH_PLACE, STALE_SCENE | STALE_TILES
    watch   hurt_shade, 8, STALE_SCENE | STALE_TILES | STALE_BACKDROP
    watch   firing, 8, STALE_SCENE | STALE_BACKDROP
    watch   reloading, 8, STALE_SCENE
    watch   weapon, 8, STALE_SCENE
    watch   hit_mark, 8, STALE_SCENE
endtable

variable last_seen, watched_bytes
variable firing, 8                  ; 1 while the muzzle flashes
; The flash's x and y; 0 while it is off, so moving costs nothing.
variable flash_place, FLASH_PLACE
variable reloading, 8               ; 1 while the shotgun is lowered
variable hit_mark, 8                ; the x and y that the arrow of a hit points to, or 0
variable screen_shown, 4
variable look_built, 4              ; the look and size of view that the palette is for

; Start again from a blank screen. Call it after platform_start, and when platform_resize returns 1.
proc render_init
    mov     dword [screen_shown], SCREEN_NONE
    call    view_init
    mov     eax, [pixel_rows]
    mov     ah, [view_is_large]
    cmp     eax, [look_built]
    je      .done
    mov     [look_built], eax
    and     dword [textures_built], 0
    call    palette_build
.done:
endproc

; Draw the start screen, unless it is there already.
proc render_start_screen
    mov     edi, SCREEN_START
    call    screen_enter
    test    eax, eax
    jz      .done
    call    start_screen_draw
.done:
endproc

; Draw the game as it now stands: play, pause, game over or victory.
proc render_frame
    cmp     qword [game_over_flag], 0
    jne     .game_over
    cmp     qword [victory_flag], 0
    jne     .victory
    call    play_draw
.hud:
    tail_call hud_draw
.game_over:
    mov     edi, SCREEN_GAME_OVER
    call    screen_enter
    test    eax, eax
    jz      .hud
    call    game_over_screen_draw
    jmp     .hud
.victory:
    mov     edi, SCREEN_VICTORY
    call    screen_enter
    test    eax, eax
    jz      .hud
    call    victory_screen_draw
    jmp     .hud
endproc after_jump

; Change to a screen, if it is not the one shown: clear the text and draw the border.
; in:   edi = SCREEN_*
; out:  eax = STALE_ALL if it is now to be drawn, else 0
proc screen_enter
    xor     eax, eax
    cmp     edi, [screen_shown]
    je      .done
    mov     [screen_shown], edi
    mov     [hurt_shade], eax
    call    text_clear
    xor     edi, edi
    cmp     dword [screen_shown], SCREEN_START
    setne   dil
    call    border_draw
    mov     eax, STALE_ALL
.done:
endproc

; Draw the scene, the minimap and the status, as far as they are out of date.
proc play_draw, rbx
    alias   stale, rbx
    imul    edi, [paused_flag], SCREEN_PAUSED
    imul    eax, [minimap_hidden], SCREEN_NO_MINIMAP
    lea     edi, [rdi + rax + SCREEN_PLAY]
    call    screen_enter
    mov     stale.d, eax
    call    changes_find
    or      stale.d, eax

    test    stale.d, STALE_LEVEL
    jz      .tiles
    call    textures_provide
    call    minimap_measure
.tiles:
    test    stale.d, STALE_TILES
    jz      .backdrop
    call    tiles_forget
.backdrop:
    test    stale.d, STALE_BACKDROP
    jz      .scene
    mov     edi, [firing]
    call    backdrop_prepare
.scene:
    test    stale.d, STALE_SCENE
    jz      .minimap
    call    scene_draw
.minimap:
    test    stale.d, STALE_SCENE | STALE_TERRAIN
    jz      .status
    cmp     qword [minimap_hidden], 0
    jne     .status
    test    stale.d, STALE_TERRAIN
    jz      .window
    call    terrain_survey
.window:
    mov     edi, stale.d
    and     edi, STALE_LEVEL
    call    minimap_draw
.status:
    mov     edi, stale.d
    and     edi, STALE_LEVEL
    call    status_draw
    test    stale.d, stale.d
    jz      .done
    cmp     qword [paused_flag], 0
    je      .done
    call    pause_screen_draw
.done:
endproc

; Draw all that is in the view, from the back to the front.
proc scene_draw
    call    camera_aim
    call    walls_cast
    mov     edi, [view_height]
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    je      .backdrop
    call    floor_draw
    mov     edi, [view_height]
    shr     edi, 1
.backdrop:
    call    backdrop_draw
    call    walls_draw
    call    sprites_draw
    mov     edi, [firing]
    mov     esi, [reloading]
    call    gun_draw
    cmp     qword [hit_mark], 0
    je      .crosshair
    call    hit_mark_draw
.crosshair:
    tail_call crosshair_draw
endproc after_jump

; Compare the world with how it was when last drawn, and remember it.
; out:  eax = STALE_* bits
leaf changes_find
    mov     eax, [reload_timer]
    sub     eax, RELOAD_TICKS / 4
    cmp     eax, RELOAD_TICKS / 2           ; the gun is lowered for the middle half of a reload
    setb    [reloading]
    mov     rax, [hurt_mark_timer]
    test    eax, eax
    jz      .marked
    mov     eax, [hurt_y]
    shl     rax, 32
    mov     ecx, [hurt_x]
    or      rax, rcx
.marked:
    mov     [hit_mark], rax
    cmp     qword [gun_fire_timer], GUN_CYCLE_TICKS - GUN_FLASH_TICKS
    setg    [firing]
    cmp     qword [hurt_timer], 1
    sbb     eax, eax
    not     eax
    and     eax, SHADE_HURT
    mov     [hurt_shade], eax
    movzx   eax, word [lights + Light.intensity]
    test    eax, eax
    cmovnz  rax, [lights + Light.x]
    mov     [flash_place], rax

    xor     eax, eax
    mov     edx, watches
    mov     edi, last_seen
.watch:
    mov     esi, [rdx + Watch.address]
    movzx   ecx, word [rdx + Watch.quadwords]
    repe cmpsq
    je      .next
    or      al, [rdx + Watch.stale]
    sub     rsi, 8                          ; copy from the first difference on
    sub     rdi, 8
    inc     ecx
    rep movsq
.next:
    add     edx, Watch_size
    cmp     edx, watches + watches.bytes
    jb      .watch
endproc
