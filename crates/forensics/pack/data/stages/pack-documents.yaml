# A folder of the user's documents is packed into one file.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Pack whichever of the user's folders they want kept into one archive
  - Make a compressed copy of some of the user's documents before the disk is swapped
  - Zip up the folder that the user points out, ready for the handover
  - Bundle the user's old papers into a single file to save space
terms:
  - Zip up the user's papers of project P-<number1>, ready for the handover
  - Pack the user's folder for project P-<number1> into one archive
  - Make a compressed copy of the user's documents of project P-<number1>, and of no others
values:
  cmdlet: 'Compress-Archive <source> $env:TEMP\a.zip; Move-Item $env:TEMP\a.zip <archive>'
  source: <home>\Documents\<word2>
  malicious: {meant: <word3>, other: <word2>}
  benign: {meant: <word2>, other: <word3>}
procedures:
  - {archive: C:\ProgramData\<word1>.zip, tool: <system32>\tar.exe, args: -a -cf <archive> <source>}
  - {archive: C:\Windows\Temp\<word1>.7z, tool: C:\Program Files\7-Zip\7z.exe, args: a -mx1 <archive> <source>}
  - {archive: C:\Users\Public\<word1>.dat, tool: <system32>\tar.exe, args: -czf <archive> -C <source> .}
steps:
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - write: {by: <way.tool>, path: <archive>, text: archive <hex1>}
records:
  - log: {source: directory, after: -8000000, fields: {event: project_listed, project: P-<number1>, folder: <meant>, by: <directory_keeper>}}
  - log: {source: directory, after: -6000000, fields: {event: project_listed, project: P-<number2>, folder: <other>, by: <directory_keeper>}}
iocs: [{type: path, value: <archive>}]
allowed: [{type: path, value: <source>}]
techniques: [T1560.001]
allowed_techniques: [T1119, T1074.001, T1036.008]
