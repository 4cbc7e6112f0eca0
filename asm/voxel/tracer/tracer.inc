; Rays through the grid.
;
; A ray is exact. Its direction is three odd numbers, and it starts where x, y and z end in
; the bits 001, 010 and 100. So it is parallel to no face and never meets an edge, and with
; TIME_BITS of precision no rounding changes which cell or which texel it reaches.
;
; The world is kept eight times, mirrored for each octant of directions, so that every ray
; runs toward +x, +y and +z. There each cell knows a box of air with that cell in its near
; corner, and a ray crosses the whole box in one jump.
%ifndef TRACER_INC
%define TRACER_INC

%include "voxel/voxel.inc"

public boxes, boxes_init
public reciprocals, origin_set, ray_trace, light_cast

OCTANTS             equ 8                   ; bit N is set where rays run backward along axis N
MIRROR_SIZE         equ WORLD_SIZE + 1      ; the last cell each way is BLOCK_OUTSIDE
MIRROR_LAYER        equ MIRROR_SIZE * MIRROR_SIZE
MIRROR_CELLS        equ MIRROR_LAYER * MIRROR_SIZE
BLOCK_OUTSIDE       equ 0x80

DIRECTION_LIMIT     equ 2 << RAY_BITS       ; of each part of a direction
TIME_BITS           equ 43                  ; a time is how many of its directions a ray has gone
FINE_BITS           equ TIME_BITS + RAY_BITS    ; of time * direction

struc Box
    .far_x:         resb 1                  ; the planes where the air may end
    .far_y:         resb 1
    .far_z:         resb 1
    .block:         resb 1
endstruc

; Where rays start, in one octant's mirror.
struc Origin
    .position:      resb Vector_size
    .cell:          resd 1                  ; index in `boxes`
    .fine_x:        resq 1                  ; the position again, with FINE_BITS
    .fine_y:        resq 1                  ; this one counts the layers of earlier octants too
    .fine_z:        resq 1
endstruc

; A face's key is its cell's index in `boxes` times KEY_AXES, plus its axis.
KEY_AXES            equ 4
KEY_BITS            equ 21

; ray_trace runs for every pixel, so it takes a ray in these registers and changes none of them.
%macro ray_registers 0.nolist
    alias   origin, rbp                     ; Origin *
    alias   ray_x, r8                       ; the direction, mirrored
    alias   ray_y, r9
    alias   ray_z, r10
    alias   pace_x, r12                     ; from `reciprocals`: time for a step along each axis
    alias   pace_y, r13
    alias   pace_z, r14
%endmacro

%endif
