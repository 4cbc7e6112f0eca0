; The text for each failure of storage. Most failures are Linux's error numbers, negated.
%include "platform/disk.inc"
%include "platform/linux/files.inc"

%macro failure 2.nolist
    dw      %1
    db      %2, 0
%endmacro

; The last stands for all others.
table error_texts
    failure -ENOENT, "no such file or folder"
    failure -EACCES, "permission denied"
    failure -EPERM, "not permitted"
    failure -ENOSPC, "the disk is full"
    failure -EDQUOT, "the disk quota is used up"
    failure -EFBIG, "over the limit on file size"
    failure -EROFS, "the disk is read-only"
    failure -EISDIR, "this is a folder"
    failure -ENOTDIR, "part of the path is not a folder"
    failure -ENXIO, "not an ordinary file"
    failure -ELOOP, "too many symbolic links"
    failure -ENAMETOOLONG, "the name is too long"
    failure -EIO, "input/output error"
    failure STORAGE_CHANGED, "another program has changed it"
    failure STORAGE_NO_DISK, "there is no disk"
    failure STORAGE_DAMAGED, "it is damaged"
    failure STORAGE_LATER_DISK, "it needs a later version"
    failure 0, "system error "
endtable

; Say what went wrong, in at most 40 bytes.
; in:   rdi = destination, eax = a failure
; out:  rdi = at the zero byte after the text
proc storage_error_append
    keeps   r9, r10, r11
    alias   destination, r8
    mov     edx, eax
    mov     destination, rdi
    mov     esi, error_texts
.entry:
    movsx   ecx, word [rsi]
    add     esi, 2
    mov     rdi, destination
    call    string_append
    cmp     ecx, edx
    je      .done
    test    ecx, ecx
    jnz     .entry
    mov     eax, edx
    neg     eax
    call    int_to_ascii
    mov     byte [rdi], 0
.done:
endproc
