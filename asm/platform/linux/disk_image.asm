; A file that is an image of our own disk, such as QEMU's. It is changed in place, as a PC would.
%include "platform/linux/parts.inc"
%include "platform/linux/files.inc"
%include "platform/disk.inc"

variable image_name, 8

; Ask whether a file is such an image, and if so take it as the disk.
; in:   rdi = name
; out:  ZF set if it is
leaf use_as_disk
    mov     [image_name], rdi
    tail_call disk_has_mark
endproc after_jump

; in:   edi = first sector, esi = their count, rdx = buffer
; out:  eax = 0, or a failure
leaf disk_read
    mov     ecx, O_RDONLY | O_NOCTTY | O_NONBLOCK
    mov     r9d, SYS_PREAD
    tail_call transfer
endproc after_jump

; The same, and it returns once the sectors are on the disk.
leaf disk_write
    mov     ecx, O_WRONLY | O_DSYNC
    mov     r9d, SYS_PWRITE
    tail_call transfer
endproc after_jump

; in:   as for disk_read, and ecx = flags to open the image with, r9d = the system call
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
