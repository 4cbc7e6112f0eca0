; What the files of the renderer share, and the words that they use.
;
; A "texel" is one dot of a 16x16 texture. A "ramp" is one material's colours from dark to light,
; and a "shade" is one of its 16 steps. An "ink" is a ramp plus a shade, so less light is a
; subtraction. "Haze" fades what is far away. colour_map has a row for each depth of haze, which
; gives each ink's palette index.
%ifndef RENDER_INC
%define RENDER_INC

%include "voxel/tracer/tracer.inc"

; Colours and textures: palette.asm, textures.asm, blur.asm, surfaces.asm, neighbours.asm
public palette, colour_map, glass_tints, palette_choose, palette_install
public texture_art, textures, textures_init
public surface_keys, surface_inks, block_textures, surfaces_refresh, surface_light
public glow_refresh, corners_light, stops_light

; The view: view.asm, backdrop.asm, outline.asm
public aimed_cell, marked_rows, view_resize, view_draw
public backdrop_colours, backdrop_init, backdrop_row
public outline_choose, outline_draw, reticle_draw

; What lies over it: cube.asm, hotbar.asm, panels.asm
public cube_choose, hotbar_draw, panels_draw

SHADES              equ 16
RAMP_GRASS          equ 0 * SHADES
RAMP_LEAF           equ 1 * SHADES
RAMP_EARTH          equ 2 * SHADES
RAMP_TIMBER         equ 3 * SHADES
RAMP_STONE          equ 4 * SHADES
RAMP_BRICK          equ 5 * SHADES
RAMP_WATER          equ 6 * SHADES
RAMP_FLAME          equ 7 * SHADES
RAMPS               equ 8
INKS                equ RAMPS * SHADES
INK_CLEAR           equ INKS                ; a transparent texel: the ray goes on
HAZES               equ 8

; The sky and the sea have inks of their own, and finer steps of haze.
INK_SKY             equ 0
INK_CLOUD           equ 1
INK_CLOUD_EDGE      equ 2
INK_SUN             equ 3
INK_HALO            equ 4
INK_SEA             equ 5
INK_WAVE            equ 6
BACKDROP_INKS       equ 7
BACKDROP_HAZE_BITS  equ 5
BACKDROP_HAZES      equ 1 << BACKDROP_HAZE_BITS
BACKDROP_MAP        equ HAZES * INKS        ; where their rows begin
MAPPED_COLOURS      equ BACKDROP_MAP + BACKDROP_HAZES * BACKDROP_INKS

PALETTE_SIZE        equ 256
COLOUR_DARK         equ 0
COLOUR_WHITE        equ 1
COLOUR_GOLD         equ 2
FIXED_COLOURS       equ 3

TEXEL_BITS          equ 4
TEXTURE_SIZE        equ 1 << TEXEL_BITS
TEXELS              equ TEXTURE_SIZE * TEXTURE_SIZE
; Each texture is also kept at half and quarter resolution.
BLURS               equ 3

TEXTURE_GRASS       equ 0
TEXTURE_GRASS_SIDE  equ 1
TEXTURE_DIRT        equ 2
TEXTURE_STONE       equ 3
TEXTURE_BRICK       equ 4
TEXTURE_PLANKS      equ 5
TEXTURE_BARK        equ 6
TEXTURE_RINGS       equ 7
TEXTURE_LEAVES      equ 8
TEXTURE_SAND        equ 9
TEXTURE_WATER       equ 10
TEXTURE_GLASS       equ 11
TEXTURE_LAMP        equ 12
TEXTURE_NONE        equ 13                  ; all clear: where glass meets glass
TEXTURES            equ 14

; A "surface" is the texture of one face with its light applied, kept in a cache. Its key is the
; face's key (see tracer.inc), with the blur in the bits above that.
SURFACE_BITS        equ 11
SURFACES            equ 1 << SURFACE_BITS
SURFACE_HASH        equ 0x61C88647          ; a key's slot is the top bits of its product with this

LAMP_GLOW           equ 9                   ; in a lamp's own cell; one less at each step away

; What is needed to light a surface's texels. On the face, u runs along the world's axis `across`,
; and v along the axis `along`.
struc Surface
    .front:         resb Vector_size        ; the lowest corner of the cell in front of the face
    .texture:       resd 1
    .corners:       resb 4                  ; darkness at (0, 0), (1, 0), (0, 1) and (1, 1)
    .glows:         resb 4                  ; the lamplight at the same four
    .across:        resb 1
    .along:         resb 1
    .sunlit:        resb 1                  ; darkness in the sun
    .shaded:        resb 1                  ; and in shadow; if they are equal, no ray is cast
    ; Xor turns a texel as a mirrored ray sees it into the world's.
    .mirror:        resd 1
    .shuffle:       resd 1                  ; and another xor turns that into the texture's
endstruc

PLANE_BITS          equ 7                   ; the sky and the sea are square maps that repeat
PLANE_SIZE          equ 1 << PLANE_BITS
PLANE_CELL_BITS     equ 16                  ; places on them are Q16
SKY_HEIGHT          equ 9                   ; in the sky's own cells; it moves with the eye
SLANT_BITS          equ 8                   ; a slant is 1 / the sine of the angle off the horizon
SLANT_STEP_BITS     equ 5                   ; backdrop_colours has a row for each 32nd
MAX_SLANT           equ 32

STRETCH_BITS        equ 12                  ; a "stretch" is the length of a pixel's direction
; Of pixel_size: a pixel's width at a distance of one block.
PIXEL_BITS          equ 20
RANGES              equ 256

; The blur and the haze at some distance. There is one for each quarter of a block.
struc Range
    .blur:          resd 1                  ; shifted for a surface's key
    .colours:       resd 1                  ; a row of colour_map
endstruc

; Where a row of pixels meets the sky or the sea.
struc Backdrop
    .plane:         resq 1
    .x:             resd 1                  ; at the first column
    .z:             resd 1
    .step_x:        resd 1
    .step_z:        resd 1
    .slant:         resd 1                  ; 1 / |the direction's y|
endstruc

%endif
