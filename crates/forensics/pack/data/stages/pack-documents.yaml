# The user's documents are packed into one file.
platform: windows
stage: errand
purpose: back up the user's documents
sources: [sysmon]
procedures:
  - {archive: C:\ProgramData\<word1>.zip, tool: <system32>\tar.exe, args: -a -cf <archive> <home>\Documents}
  - {archive: C:\Windows\Temp\<word1>.7z, tool: C:\Program Files\7-Zip\7z.exe, args: a -mx1 <archive> <home>\Documents}
  - {archive: C:\Users\Public\<word1>.dat, tool: <system32>\tar.exe, args: -czf <archive> -C <home> Documents}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
  - write: {by: <tool>, path: <archive>, text: archive <hex1>}
iocs: [{type: path, value: <archive>}]
techniques: [T1560.001]
allowed_techniques: [T1119, T1074.001, T1036.008]
