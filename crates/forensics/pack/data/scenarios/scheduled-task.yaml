# A task keeps a script from a user's folder running. In the twin Fleet Agent schedules its own.
platform: windows
alert: A scheduled task was registered on <host>.
sources: [sysmon, security]
values:
  task: \<word1>Update
  malicious: {parent: <explorer>, who: <user>, folder: <home>\AppData\Roaming}
  benign: {parent: <fleet>, who: SYSTEM, folder: C:\ProgramData\Fleet\jobs}
procedures:
  - {script: <folder>\<word2>.vbs, engine: <system32>\wscript.exe, flags: //B, when: /sc minute /mo 10, technique: T1059.005}
  - {script: <folder>\<word2>.ps1, engine: <powershell>, flags: -ep bypass -File, when: /sc onlogon, technique: T1059.001}
  - {script: <folder>\<word2>.js, engine: <system32>\cscript.exe, flags: //nologo, when: /sc hourly /f, technique: T1059.007}
steps:
  - write: {by: <parent>, path: <script>, text: job <hex1>}
  - run: {image: <system32>\schtasks.exe, args: /create /tn <task> /tr "<engine|name> <flags> <script>" <when>, parent: <parent>, state: exited}
  - task: {name: <task>, command: <engine|name> <flags> <script>, user: <who>}
  - run: {image: <engine>, args: <flags> <script>, parent: <svchost>, state: exited}
  - connect: {by: <engine>, domain: <domain1>, ip: <ip1>}
iocs: [{type: path, value: <script>}, {type: domain, value: <domain1>}]
allowed: [{type: service, value: <word1>Update}]
techniques: [T1053.005, <technique>]
