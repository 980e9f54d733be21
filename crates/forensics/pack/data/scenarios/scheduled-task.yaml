# A task keeps a script from a user's folder running. In the twin Fleet Agent schedules its own.
platform: windows
sources: [sysmon, security]
values:
  task: \<word1>Update
  malicious: {parent: <explorer>, who: <user>, folder: <home>\AppData\Roaming, server: <domain1>, address: <ip1>}
  benign: {parent: <fleet>, who: SYSTEM, folder: C:\ProgramData\Fleet\jobs, server: <manager>, address: <manager_ip>}
procedures:
  - {script: <folder>\<word2>.vbs, engine: <system32>\wscript.exe, flags: //B, when: /sc minute /mo 10}
  - {script: <folder>\<word2>.ps1, engine: <powershell>, flags: -ep bypass -File, when: /sc onlogon}
  - {script: <folder>\<word2>.js, engine: <system32>\cscript.exe, flags: //nologo, when: /sc hourly /f}
steps:
  - write: {by: <parent>, path: <script>, text: job <hex1>}
  - run: {image: <system32>\schtasks.exe, args: /create /tn <task> /tr "<engine|name> <flags> <script>" <when>, parent: <parent>, state: exited}
  - task: {name: <task>, command: <engine|name> <flags> <script>, user: <who>}
  - run: {image: <engine>, args: <flags> <script>, parent: <svchost>, state: exited}
  - connect: {by: <engine>, domain: <server>, ip: <address>}
iocs: [{type: path, value: <script>}, {type: domain, value: <domain1>}]
allowed: [{type: service, value: <word1>Update}]
techniques: [T1053.005]
