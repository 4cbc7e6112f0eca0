; Ray tracing through the grid of blocks.
;
; A direction is in one of eight "octants", by the signs of its x, y and z. The world is kept eight
; times, mirrored for each octant, so that every ray runs toward +x, +y and +z. In each mirror,
; every cell has a "box": a region of air with that cell at its near corner. A ray crosses a whole
; box in one jump.
;
; A ray is exact. Its direction is three odd numbers, and it starts where x, y and z end in the bits
; 001, 010 and 100. So it is parallel to no face and never meets an edge, and with TIME_BITS of
; precision no rounding changes which cell or which texel it reaches.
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

DIRECTION_LIMIT     equ 2 << RAY_BITS       ; each component of a direction is less than this
; A "time" is a distance, in lengths of the ray's direction.
TIME_BITS           equ 43
FINE_BITS           equ TIME_BITS + RAY_BITS    ; the bits of fraction in a time times a direction

; One cell of a mirrored world.
struc Box
    .far_x:         resb 1                  ; the box's far planes, where the air may end
    .far_y:         resb 1
    .far_z:         resb 1
    .block:         resb 1                  ; the cell's own BLOCK_*
endstruc

; Where rays start, in one octant's mirror.
struc Origin
    .position:      resb Vector_size
    .cell:          resd 1                  ; index in `boxes`
    .fine_x:        resq 1                  ; the position again, with FINE_BITS
    .fine_y:        resq 1                  ; this one counts the layers of earlier octants too
    .fine_z:        resq 1
endstruc

; A face's "key" is a number that names it: its cell's index in `boxes` times KEY_AXES, plus its
; axis.
KEY_AXES            equ 4
KEY_BITS            equ 21

; ray_trace runs for every pixel, so it takes its ray in these registers rather than in memory.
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
