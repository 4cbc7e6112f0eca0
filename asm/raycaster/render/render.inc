; What the files of the renderer share, and the words that they use. docs/renderer.md has the
; formulas.
;
; The "view" is the part of the screen inside the border. There are two "looks": pixels, drawn with
; half blocks, and shade blocks (░▒▓█). A "lit colour" is one of the colours that light affects, and
; a "shade" is one state of that light. The palette has an entry for each pair of those. A "ramp" is
; one material's lit colours from dark to light, and a "tone" is one step of it.
%ifndef RENDER_INC
%define RENDER_INC

%include "macros.inc"
%include "platform.inc"
%include "raycaster/input.inc"
%include "raycaster/ray.inc"
%include "raycaster/render/entries.inc"

; view.asm
public view_origin, view_width, view_height, view_columns, view_rows, view_detail, view_is_large
public pixel_rows, art_rows, camera_cos, camera_sin, z_buffer
public view_init, camera_aim, column_direction, wall_height, camera_space, project_column, view_fill
; colours.asm, palette.asm, hues.asm and blocks.asm
public lit_colours, unlit_colours, sky_colours, shade_glyphs
public lit_indices, colour_lit, palette_build, hue_choose, shade_block
; lights.asm
public hurt_shade, tile_cache, tiles_forget, tile_fill, distance_level, surface_shade, figure_shade
; The scene
public textures, cell_textures, textures_built, textures_provide, walls_cast, walls_draw, floor_draw
public scatter, backdrop_prepare, backdrop_draw, landscape_draw
public picture_draw, sprites_draw, gun_draw, crosshair_draw, hit_mark_draw
; Text and the screens
public text_repeat, text_centre, text_put_clipped, box_draw, banner_scale, banner_draw
public border_draw, hud_draw, status_draw, notices, nth_string
public terrain_marks, terrain_survey, minimap_measure, minimap_draw
public start_screen_draw, pause_screen_draw, game_over_screen_draw, victory_screen_draw
public fiery_letters, heading_draw, panel_draw, figures_draw
; art_*.asm
public stone_picture, brick_picture, metal_picture, wood_picture, door_picture
public lock_plate_picture, exit_sign_picture
public enemy_picture, enemy_striding_picture, enemy_striking_picture, corpse_picture
public jackal_picture, caster_picture, caster_throwing_picture, boss_picture, remains_picture
public barrel_picture, pillar_picture, key_picture, medkit_picture, shells_picture
public loose_shotgun_picture, blast_picture, wreck_picture, fireball_picture
public gun_picture, shotgun_picture, flash_picture

PIXEL_BYTES         equ 2
MAX_PIXEL_ROWS      equ MAX_ROWS * 2
VIEW_DEGREES        equ 60
PLANE               equ 591         ; half the camera plane: 1024 tan 30
TITLE_COLUMN        equ 2           ; where words in the border begin
BANNER_ROWS         equ 5           ; of the large letters

; A shade is 16 * red + level, where red says how much red light there is. In the pixel look the
; level is a brightness. In shade blocks it is 2 * tier + side, and so grows darker; a "tier" is one
; of four bands of distance.
SHADE_LEVELS        equ 16
SHADE_RED_SHIFT     equ 4
SHADE_REDS          equ 8
SHADE_HURT          equ 4 << SHADE_RED_SHIFT
LEVEL_NEUTRAL       equ 9           ; the brightness that shows a colour as it is listed
TIERS               equ 4
FLOOR_DIMMING       equ -1          ; added to the floor's level, in the pixel look

; Colours that take light. Each ramp runs from dark to light.
TONES               equ 6
STONE               equ 0
BRICK               equ STONE + TONES
METAL               equ BRICK + TONES
WOOD                equ METAL + TONES
DOOR                equ WOOD + TONES
WALL_COLOURS        equ DOOR + TONES
SOOT                equ WALL_COLOURS
BANK_COLOURS        equ SOOT + 1
HIDE                equ BANK_COLOURS            ; 5 tones of a grunt's green skin
CARPET              equ HIDE + 5                ; 2 tones of check
CHECK_BIT           equ 1 << 8                  ; tells their palette indices apart
CARPET_EDGE         equ CARPET + 2
CARPET_PILE         equ CARPET + 3              ; its ink in shade blocks
BONE                equ CARPET_PILE + 1         ; 5 tones
STEEL               equ BONE + 5                ; 5 tones
SKIN                equ STEEL + 5               ; 4 tones
BLOOD               equ SKIN + 4                ; 5 tones
BRASS               equ BLOOD + 5               ; 3 tones
LIT_COLOURS         equ BRASS + 3

; A lit colour's palette index is LIT(colour) + shade. The high byte picks the colour and the low
; byte the shade, so a wall's texel is copied straight into the high byte. There are too many
; colours for one high byte each, so those from BANK_COLOURS on reuse them, with BANK_BIT set.
BANK_BIT            equ 0x80
%define LIT(colour) (((colour) % BANK_COLOURS + 1) << 8 | (colour) / BANK_COLOURS * BANK_BIT)

; Colours that light does not affect. These are palette indices; the editor uses the lower ones.
FIRST_UNLIT         equ 96
BLACK               equ FIRST_UNLIT
PANEL               equ BLACK + 1
FRAME               equ BLACK + 2
GREY                equ BLACK + 3
WHITE               equ BLACK + 4
GREEN               equ BLACK + 5
DARK_RED            equ BLACK + 6
RED                 equ BLACK + 7
PINK                equ BLACK + 8
KEY_METAL           equ BLACK + 9               ; KEY_TONES for each LOCK_*, from dark to light
KEY_TONES           equ 4
%define KEY_INK(lock) (KEY_METAL + KEY_TONES * (lock) + 1)
FIRE                equ KEY_METAL + LOCKS * KEY_TONES              ; 5 tones, from red to near white
ORANGE              equ FIRE + 1
GOLD                equ FIRE + 2
YELLOW              equ FIRE + 3
MAP_INK             equ FIRE + 5                ; one for each CELL_* up to the door
SKY                 equ MAP_INK + CELL_DOOR + 1 ; from the top to the horizon
SKY_COLOURS         equ 9
SKY_STEPS           equ 16
FAINT_STAR          equ SKY_STEPS               ; added to a sky colour
BRIGHT_STAR         equ 2 * SKY_STEPS
SKY_HURT            equ 3 * SKY_STEPS

BORDER_STYLE        equ STYLE(FRAME, PANEL)     ; of the border, and of boxes

; What the minimap shows in a cell. Where two share a character, the greater is shown.
MARK_UNKNOWN        equ 0
MARK_WALL           equ 1 + CELL_STONE          ; each CELL_* up to the exit is 1 + itself
MARK_LOCKED         equ 1 + CELL_LOCKED
MARK_KEY            equ 1 + CELL_EXIT + 1       ; plus LOCK_*
MARK_ENEMY          equ MARK_KEY + LOCKS        ; plus 1 for a boss
MARK_PLAYER         equ MARK_ENEMY + 2          ; plus the heading
HEADINGS            equ 4
MARKS               equ MARK_PLAYER + HEADINGS

; The tones of a wall's pattern in shade blocks.
TONE_JOINT          equ 0
TONE_FACE           equ 3
TONE_LOCK           equ 5

; A texture holds all of its mipmaps, the smaller copies for walls that are far away. Each axis is
; reduced separately. Along it, the mipmap with n texels lies at n..2n-1, so that texel i is the
; mean of texels 2i and 2i+1.
TEXTURE_WIDTH       equ 64
TEXTURE_HEIGHT      equ 32
TEXTURE_COLUMN      equ 2 * TEXTURE_HEIGHT      ; bytes
TEXTURE_COLUMNS     equ 2 * TEXTURE_WIDTH
TEXTURE_BYTES       equ TEXTURE_COLUMNS * TEXTURE_COLUMN
TEXTURE_TWIN        equ 0           ; row 0 is spare: it names the first of a run of equal columns

; Lights are sampled at the middle of each quarter-cell tile.
TILE_SHIFT          equ 6                       ; from Q8
TILE_MAP_SHIFT      equ MAP_SHIFT + CELL_SHIFT - TILE_SHIFT
TILE_MAP_SIDE       equ 1 << TILE_MAP_SHIFT

; Pixel art, as art.inc packs it.
MAX_PICTURE_WIDTH   equ 64
LEGEND_SIZE         equ 16                      ; entry 0 is see-through
RUN_LENGTH_SHIFT    equ 4                       ; a run is length << 4 | legend entry
struc Picture
    .width:         resb 1
    .height:        resb 1
    .smaller:       resd 1          ; Picture * to draw instead when there is little room, or 0
    .mirrored:      resb 1          ; 1 if each row's runs are drawn again, backward
    .legend:        resb LEGEND_SIZE
    .rows:                          ; each its own length in bytes, its runs, and 0
endstruc

; Where and how a picture is drawn, in pixels of the view.
struc Placement
    .left:          resd 1
    .top:           resd 1
    .width:         resd 1
    .height:        resd 1
    .depth:         resd 1          ; x1024: nearer walls hide it. 0 if it is fixed to the screen
    .shade:         resw 1          ; added to its lit colours
    .tint:          resw 1          ; added to its unlit colours
endstruc

%endif
