; disk_read and disk_write for a file that is an image of a PC's disk, such as QEMU's voxel.disk.
; The file is changed in place, as a PC would change it.
%include "platform/linux/parts.inc"
%include "platform/linux/files.inc"
%include "platform/disk.inc"

variable image_name, 8

; Take a file as the disk, and check whether it is an image in our format.
; in:   rdi = name
; out:  ZF set if it is
leaf use_as_disk
    mov     [image_name], rdi
    tail_call disk_has_mark
endproc after_jump

; Read sectors from the image.
; in:   edi = first sector, esi = their count, rdx = buffer
; out:  eax = 0, or a failure
leaf disk_read
    mov     ecx, O_RDONLY | O_NOCTTY | O_NONBLOCK
    mov     r9d, SYS_PREAD
    tail_call transfer
endproc after_jump

; Write sectors to the image. It returns once they are on the real disk.
; in:   edi = first sector, esi = their count, rdx = buffer
; out:  eax = 0, or a failure
leaf disk_write
    mov     ecx, O_WRONLY | O_DSYNC
    mov     r9d, SYS_PWRITE
    tail_call transfer
endproc after_jump

; Open the image, read or write some sectors, and close it.
; in:   as for disk_read, and ecx = flags for open, r9d = SYS_PREAD or SYS_PWRITE
; out:  eax = 0, or a failure
leaf transfer
    alias   buffer, r8
    imul    r10d, edi, SECTOR_BYTES
    mov     buffer, rdx
    imul    edx, esi, SECTOR_BYTES
    mov     rdi, [image_name]
    mov     esi, ecx
    mov     eax, SYS_OPEN
    syscall
    test    eax, eax
    js      .done
    mov     edi, eax
    mov     rsi, buffer
    mov     eax, r9d
    syscall
    mov     esi, eax
    mov     eax, SYS_CLOSE
    syscall
    xor     eax, eax
    cmp     esi, edx
    je      .done
    mov     eax, STORAGE_DAMAGED            ; the image has been cut short
    test    esi, esi
    cmovs   eax, esi
.done:
endproc
