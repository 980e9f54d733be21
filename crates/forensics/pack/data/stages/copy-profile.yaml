# The browser's saved passwords are copied. In the twin it is the bookmarks.
platform: windows
stage: attack
purpose:
  - Save the user's bookmarks
  - Keep a copy of the browser's favourites
sources: [sysmon]
values:
  copy: C:\Users\Public\<word1>.db
  profile: <home>\AppData\Local\Google\Chrome\User Data\Default
  malicious: {file: Login Data}
  benign: {file: Bookmarks}
procedures:
  - {tool: <system32>\esentutl.exe, args: /y "<profile>\<file>" /d <copy>}
  - {tool: <powershell>, args: -c Copy-Item '<profile>\<file>' <copy>}
  - {tool: <system32>\extrac32.exe, args: /Y /C "<profile>\<file>" <copy>}
steps:
  - run: {image: <tool>, args: <args>, state: exited}
  - write: {by: <tool>, path: <copy>, text: copy <hex1>}
iocs: [{type: path, value: <copy>}]
techniques: [T1555.003]
