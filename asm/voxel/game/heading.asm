; Sines of fractions of a degree, and the three unit vectors of the player's view. "Yaw" is the
; angle to the right, and "pitch" the angle upward.
%include "voxel/voxel.inc"

; Find a sine by linear interpolation between those of whole degrees.
; in:   edi = angle, from -360 up to 720 degrees
; out:  rax = its sine, Q18
leaf fine_sine
    changes_only rax, rcx, rdx, rdi
    lea     eax, [rdi + 360 * DEGREE]
    shr     eax, ANGLE_BITS
    and     edi, DEGREE - 1
    xor     edx, edx
    mov     ecx, 360
    div     ecx
    mov     rcx, [sin_table + rdx * 8]
    xor     eax, eax
    inc     edx
    cmp     edx, 360
    cmove   edx, eax
    mov     rax, [sin_table + rdx * 8]
    sub     rax, rcx
    imul    rax, rdi
    shl     rcx, ANGLE_BITS
    add     rax, rcx
endproc

; Find both the sine and the cosine of an angle.
; in:   edi = angle, within a turn of zero
; out:  rax = sine, rdx = cosine, both Q18
proc sine_and_cosine, rbx
    keeps   r8, r9, r10, r11
    mov     ebx, edi
    add     edi, 90 * DEGREE
    call    fine_sine
    mov     edi, ebx
    mov     rbx, rax
    call    fine_sine
    mov     rdx, rbx
endproc

; Work out the player's forward, right and up vectors from the yaw and the pitch.
; in:   rdi = Heading * to fill
proc heading_get
    alias   heading, r8
    alias   sin_yaw, r9
    alias   cos_yaw, r10
    mov     heading, rdi
    mov     edi, [game + Game.yaw]
    call    sine_and_cosine
    mov     sin_yaw, rax
    mov     cos_yaw, rdx
    mov     edi, [game + Game.pitch]
    call    sine_and_cosine
    alias   sin_pitch, rax
    alias   cos_pitch, rdx

%macro component 3.nolist                   ; field, and two sines to multiply
    mov     rcx, %2
    imul    rcx, %3
    sar     rcx, 2 * SINE_BITS - HEADING_BITS
    mov     [heading + %1], ecx
%endmacro
    component Heading.right + Vector.x, cos_yaw, 1 << SINE_BITS
    mov     dword [heading + Heading.right + Vector.y], 0
    component Heading.right + Vector.z, sin_yaw, 1 << SINE_BITS
    component Heading.forward + Vector.x, sin_yaw, cos_pitch
    component Heading.forward + Vector.y, sin_pitch, 1 << SINE_BITS
    component Heading.up + Vector.y, cos_pitch, 1 << SINE_BITS
    component Heading.up + Vector.z, cos_yaw, sin_pitch
    neg     sin_yaw
    neg     cos_yaw
    component Heading.forward + Vector.z, cos_yaw, cos_pitch
    component Heading.up + Vector.x, sin_yaw, sin_pitch
endproc
